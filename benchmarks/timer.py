"""The process in which `against` times one checkout. It may use only the public API."""

import pickle
import sys
import timeit

from benchmarks import devices, ours

_SECONDS_PER_TURN = 0.15


def serve():
    """Answer a row with its values or error, and each None after it with a turn's best seconds."""
    while sys.stdin.buffer.peek():
        if request := pickle.load(sys.stdin.buffer):
            task, arrays, options = request
            try:
                call = ours.prepare(task, devices.Cpu(), arrays, options)
                answer = result() if callable(result := call()) else result
            except Exception as error:  # an older checkout lacks some features
                answer = RuntimeError(repr(error))
        else:
            answer = best_of_a_turn(call)
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.buffer.flush()


def best_of_a_turn(call):
    times, end = [], timeit.default_timer() + _SECONDS_PER_TURN
    while not times or timeit.default_timer() < end:
        times.append(timeit.timeit(call, number=1))
    return min(times)
