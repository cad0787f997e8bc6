"""Drives a ranking statistic batch by batch, with nothing between it and the test."""

import gpumetrics
from gpumetrics._arrays.libraries import to_numpy
from gpumetrics._arrays.placement import choose_place
from gpumetrics._inputs.batch import InputOptions, make_batch, read_arguments
from gpumetrics._kernels.core.faults import Faults
from gpumetrics._metrics.summarize import Source
from gpumetrics._statistics.kept_scores import KeptScores
from gpumetrics._statistics.ranking import WantedAreas


class Stream(Source):
    def __init__(self, backend, **options):
        self.backend, self.options = backend, InputOptions(streamed=True, **options)
        self.statistic = KeptScores(WantedAreas("macro")).for_options(self.options)
        self.faults, self.state, self.outlook = Faults(), None, None

    def update(self, *data, weights=None, mask=None, groups=None):
        arrays = [None if a is None else self.backend.array(a) for a in (*data, weights, mask)]
        return self.add(*arrays, groups=groups)

    def add(self, *arrays, groups=None):
        """For arrays that are on the back end already."""
        arguments = read_arguments(*arrays)
        if groups is not None:
            n_groups = int(groups.max()) + 1
            arguments = arguments._replace(groups=self.backend.array(groups), n_groups=n_groups)
        with choose_place(arguments.arrays) as place:
            batch = make_batch(arguments, place, self.options)
            self.layout = batch.layout
            self.state = self.statistic.collect(batch, self.faults, self.state)
        return self

    def merge(self, other):
        self.state = self.statistic.merge(self.state, other.state)
        return self

    def score(self, metric=gpumetrics.roc_auc_score, **options):
        return metric(self, self, **options)

    def bounds(self, metric=gpumetrics.roc_auc_score, **options):
        values = []
        for outlook in (0, 1):
            self.outlook = outlook
            values.append(self.score(metric, **options))
        self.outlook = None
        return values

    def apply(self, statistic, formula):
        statistic = statistic.for_options(self.options)
        assert statistic == self.statistic
        if self.outlook is not None:
            statistic = statistic.bounding()[self.outlook]
        return formula(statistic.finish(self.state, self.layout, self.options))

    def convert(self, array):
        return to_numpy(array)
