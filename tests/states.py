from gpumetrics._state.steps import commit


def added(statistic, batch, faults, state=None):
    """The state with one more batch, added as a stream adds it."""
    if bound := statistic.bind(batch, faults, state):
        return bound.run(batch)
    state, writes = statistic.add(batch, faults, state)
    commit(writes)
    return state
