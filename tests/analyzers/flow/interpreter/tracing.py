"""Look at what the interpreter makes of a kernel's body, or of a host function."""

import math

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.evaluation import Evaluation, Trial
from oxide_analyzers.flow.terms import Op
from tests.markup import PRELUDE, analyse, kernel

THREADS = 8
N = 100
"""The value of the kernel's `n`, and the length of its `a` and its `out`."""
_SYMBOLS = (terms.make(Op.PARAMETER, "n"), terms.make(Op.LENGTH, "a"), terms.make(Op.LENGTH, "out"))


def trace_of(body, **options):
    analysis = analyse(PRELUDE + kernel(body, **options))
    assert not analysis.unchecked, analysis.unchecked
    (trace,) = analysis.traces.values()
    return trace


def one_block():
    return Evaluation(Trial((1, 1, 1), (THREADS, 1, 1), tuple((symbol, N) for symbol in _SYMBOLS)))


def numbers(values):
    """With None for unknown."""
    return [None if math.isnan(value) else int(value) for value in values]


def values_of(block, items=""):
    """The value of the contents of a Rust block in each thread of one block of threads."""
    trace = trace_of(f"let result = {{ {block} }}; *out.get_unchecked_mut(result) = 0.0;", items=items)
    return numbers(one_block().array(trace.accesses[-1].pointer.offset))


def for_each_thread(function):
    return [function(tid) for tid in range(THREADS)]


def accesses_of(body, thread=3, **options):
    """What one thread certainly does to memory in the first iterations of its loops, such as `write out[3]`."""
    events = []
    for access in trace_of(body, **options).accesses:
        for iteration, is_there in one_block().visits(access.reach):
            if is_there[thread]:
                element = numbers(iteration.array(access.pointer.offset))[thread]
                events.append(f"{access.kind.name.lower()} {access.buffer.name}[{element}]{access.pointer.field_path}")
    return events


def launches_of(text):
    analysis = analyse(PRELUDE + text)
    assert not analysis.unchecked, analysis.unchecked
    return [launch for launches in analysis.launches.values() for launch in launches]


def geometry_of(launch):
    """Its grid, block and bytes of shared memory, with None for what is not constant."""
    config = launch.config
    return tuple(term.value for term in config.grid), tuple(term.value for term in config.block), config.shared.value
