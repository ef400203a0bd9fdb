"""How far apart the accesses of neighbouring threads are, as counted and as the source spells it."""

import itertools
from collections import Counter, defaultdict

from oxide_analyzers.cost.counters import AccessPattern
from oxide_analyzers.flow import terms
from oxide_analyzers.flow.terms import THREAD, Op, Term
from oxide_analyzers.flow.trace import Trace
from oxide_analyzers.model.program import Program
from oxide_analyzers.rules.compiled import CompiledKernel, CountedAccess, SourceLine
from oxide_analyzers.rules.wording import count

_LARGEST_LIKELY_ELEMENT = 4
"""Where the type of an array is not known, a wider access may be of several elements."""


def lane_step(pattern: AccessPattern) -> int | None:
    """The bytes from one lane's address to the next lane's, if that is the same for at least half of a warp."""
    pairs = itertools.pairwise(pattern.warp_offsets)
    steps = [abs(later - earlier) for earlier, later in pairs if earlier is not None and later is not None]
    if not steps:
        return None
    ((commonest, times),) = Counter(steps).most_common(1)
    return commonest if 2 * times >= len(steps) else None


def distance(kernel: CompiledKernel, access: CountedAccess, step: int) -> str:
    """`step` in words, such as "neighbouring threads are `n` elements apart in `input`"."""
    pattern = access.pattern
    line = kernel.origins[access.instruction.line][0]
    element_size = pattern.element_size or min(pattern.size, _LARGEST_LIKELY_ELEMENT)
    if name := kernel.launch.named_strides.get((line, pattern.region or "")):
        apart = f"`{name}` elements"
    elif step % element_size == 0 and (element_size == pattern.size or _is_vector(pattern)):
        apart = count(step // element_size, "element")
    else:
        apart = count(step, "byte")
    return f"neighbouring threads are {apart} apart in {region_name(pattern)}"


def _is_vector(pattern: AccessPattern) -> bool:
    """Whether one access is of several elements."""
    return pattern.element_size is not None and pattern.element_size < pattern.size


def region_name(pattern: AccessPattern) -> str:
    return f"`{pattern.region}`" if pattern.region else f"{pattern.space.value} memory"


def named_strides(program: Program, trace: Trace) -> dict[tuple[SourceLine, str], str]:
    """For each buffer on each line, if all its accesses there agree."""
    spellings: dict[tuple[SourceLine, str], set[str | None]] = defaultdict(set)
    for access in trace.accesses:
        line = program.line(program.span(access.site))
        spelled = None if access.pointer.is_retyped else _spelled_stride(access.pointer.offset)
        spellings[line, access.buffer.name].add(spelled)
    return {key: name for key, names in spellings.items() if len(names) == 1 and (name := names.pop())}


def _spelled_stride(index: Term) -> str | None:
    """What `threadIdx_x` is multiplied by in an index, if that is a product with a parameter in it."""
    varying = [monomial for monomial in terms.monomials(index) if THREAD[0] in terms.subterms(*monomial[0])]
    if len(varying) != 1:
        return None
    ((factors, coefficient),) = varying
    others = [factor for factor in factors if factor is not THREAD[0]]
    if len(others) != len(factors) - 1 or not others:
        return None
    if any(factor.op not in (Op.PARAMETER, Op.GENERIC) for factor in others):
        return None
    names = sorted(factor.name for factor in others)
    if abs(coefficient) != 1:
        names.insert(0, str(abs(coefficient)))
    return " * ".join(names)


def laid_out_by_arguments(trace: Trace) -> frozenset[str]:
    """The buffers in whose indices each varying part is multiplied by a parameter, as in `x[i * stride]`."""
    buffers = {access.buffer.name for access in trace.accesses}
    with_own_stride = {access.buffer.name for access in trace.accesses if _has_own_stride(access.pointer.offset)}
    return frozenset(buffers - with_own_stride)


def _has_own_stride(index: Term) -> bool:
    """Whether some part of an index moves by a distance that the code fixes, as `col` does in `row * n + col`."""
    parts = [factors for factors, _ in terms.monomials(index) if factors]
    return not parts or not all(map(_is_scaled_by_parameter, parts))


def _is_scaled_by_parameter(factors: tuple[Term, ...]) -> bool:
    return len(factors) > 1 and any(factor.op is Op.PARAMETER for factor in factors)
