from gpumetrics._state.steps import commit


def added(statistic, batch, faults, state=None):
    """The state with one more batch, added as a stream adds it."""
    if bound := statistic.bind(batch, faults, state):
        commit(bound.step(batch.samples))
        return bound.state
    part = statistic.collect(batch, faults)
    return part if state is None else statistic.merge(state, part)
