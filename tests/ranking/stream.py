"""Drives a ranking statistic batch by batch, with nothing between it and the test."""

import gpumetrics
from gpumetrics._arrays.device_choice import choose_device
from gpumetrics._inputs.batch import InputOptions, read_arguments
from gpumetrics._inputs.form import make_batch
from gpumetrics._metrics.catalog import DECLARATIONS
from gpumetrics._metrics.undefined import BY_CONVENTION
from gpumetrics._state.faults import Faults
from gpumetrics._statistics.kept_scores import KeptScores
from gpumetrics._statistics.ranking import WantedAreas
from tests.states import added


class Stream:
    def __init__(self, backend, **options):
        self.backend, self.options = (
            backend,
            InputOptions(streamed=True, model_outputs=True, **options),
        )
        self.statistic = KeptScores(WantedAreas("macro")).for_options(self.options)
        self.faults, self.state = Faults(), None

    def update(self, *data, weights=None, mask=None, groups=None):
        arrays = [None if a is None else self.backend.array(a) for a in (*data, weights, mask)]
        return self.add(*arrays, groups=groups)

    def add(self, *arrays, groups=None):
        """For arrays that are on the back end already."""
        arguments = read_arguments(*arrays)
        if groups is not None:
            n_groups = int(groups.max()) + 1
            arguments = arguments._replace(groups=self.backend.array(groups), n_groups=n_groups)
        with choose_device(arguments.arrays) as context:
            batch = make_batch(arguments, context, self.options)
            self.layout = batch.layout
            if groups is None:
                self.state = added(self.statistic, batch, self.faults, self.state)
            else:
                self.state = self.statistic.collect(batch, self.faults)
        return self

    def merge(self, other):
        self.state = self.statistic.merge(self.state, other.state)
        return self

    def score(
        self, function=gpumetrics.roc_auc_score, undefined=BY_CONVENTION, outlook=None, **options
    ):
        metric = DECLARATIONS[function.__name__].make(options)
        statistic = metric.statistic.for_options(self.options)
        assert statistic == self.statistic
        if outlook is not None:
            statistic = statistic.bounding()[outlook]
        summary = statistic.finish(self.state, self.layout, self.options)
        return metric.result(summary, undefined=undefined)

    def bounds(self, function=gpumetrics.roc_auc_score, **options):
        return [self.score(function, outlook=outlook, **options) for outlook in (0, 1)]
