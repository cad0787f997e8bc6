from gpumetrics._arrays.scatter import *  # noqa: F403  transitional
