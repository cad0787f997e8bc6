"""Each row's own cluster by indexing, which with many clusters saves passes over the sums."""

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._geometry.distance_sweeps import SilhouetteTerms


def terms_of_block(sums: HostArray, codes: HostArray, sizes: HostArray) -> SilhouetteTerms:
    rows = np.flatnonzero((codes >= 0) & (codes < len(sums)))
    own, means, cells = np.zeros(len(codes)), sums / sizes[:, None], (codes[rows], rows)
    own[rows], means[cells] = sums[cells], np.inf
    return SilhouetteTerms(own, means.min(axis=0))
