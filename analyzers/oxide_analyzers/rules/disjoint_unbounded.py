import re
from collections.abc import Iterator
from functools import partial

from oxide_analyzers.flow import guesses, terms
from oxide_analyzers.flow.overruns import find_overrun
from oxide_analyzers.flow.scenarios import Scenario
from oxide_analyzers.flow.search import find_witness
from oxide_analyzers.flow.terms import Op, Term
from oxide_analyzers.flow.thread_ids import GLOBAL_ID
from oxide_analyzers.flow.trace import MemoryAccess
from oxide_analyzers.flow.values import Addressing, Buffer, BufferKind
from oxide_analyzers.model.dialect import IndexSpace
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.context import RuleContext
from oxide_analyzers.rules.findings import Finding, SiteEdit, call_note, error_if, finding, launch_note, warning
from oxide_analyzers.rules.rule import rule
from oxide_analyzers.syntax import nodes

# An index with one of these in it need not grow with the grid.
_MAY_LIMIT_AN_INDEX = (Op.REM, Op.MIN, Op.IF, Op.AND, *terms.UNINTERPRETED)
# A condition with one of these in it may keep the later blocks out.
_MAY_LIMIT_THE_GRID = (Op.BLOCK, Op.OPAQUE, Op.UNKNOWN)


@rule("disjoint-unbounded", is_symptom=True)
def disjoint_unbounded(context: RuleContext) -> Iterator[Finding]:
    """An unchecked index can be out of bounds.

    `get_unchecked_mut` and pointer arithmetic check nothing, and a grid is mostly larger than its
    data. It is an error where a launch shows a thread outside the buffer, and a warning where the
    index grows with the grid and nothing bounds it. An `unsafe fn` kernel, or one with `requires`,
    leaves that to its caller. Use `get_mut`, or compare the index with the length.

    ```rust bad
    use cuda_device::*;

    #[kernel]
    pub fn clear(mut out: DisjointSlice<f32>) {
        let i = thread::index_1d().get();
        unsafe { *out.get_unchecked_mut(i) = 0.0 };
    }
    ```

    ```rust good
    use cuda_device::*;

    #[kernel]
    pub fn clear(mut out: DisjointSlice<f32>) {
        let i = thread::index_1d().get();
        if i < out.len() {
            unsafe { *out.get_unchecked_mut(i) = 0.0 };
        }
    }
    ```
    """
    reported: set[Buffer] = set()
    for access in context.trace.accesses:
        length = access.buffer.length
        is_unchecked = access.pointer.addressing in (Addressing.UNCHECKED, Addressing.RAW)
        if not is_unchecked or length is None or access.buffer.kind is BufferKind.SHARED:
            continue
        if access.buffer in reported or access in context.explained:
            continue
        for scenario in context.scenarios:
            report = _overrun(context, scenario, access, length) if scenario.launch else _no_bound(context, access)
            if report is not None:
                reported.add(access.buffer)
                yield report.with_fix("Use the checked accessor", _edits_to_get_mut(context, access))


def _overrun(context: RuleContext, scenario: Scenario, access: MemoryAccess, length: Term) -> Finding | None:
    """Under a launch in the source."""
    about = [*access.terms, length]
    if not scenario.has_fixed_block or not scenario.knows(*about):
        return None
    block = context.guesser.typical_block(scenario)
    evaluations = context.trials.run(scenario, None, block, about, guesses.VARIED_OFFSETS)
    result = find_witness(evaluations, partial(find_overrun, access=access, length=length))
    if result is None:
        return None
    is_certain = result.is_certain or scenario.has_only_counters
    if not is_certain and not _may_have_any_size(scenario, about, length):
        return None

    overrun = result.witness
    name = access.buffer.name
    verb = "writes" if access.writes else "reads"
    message = f"out of bounds: {wording.thread(overrun.trial, overrun.thread)} {verb} `{name}[{overrun.element}]`, "
    message += f"but `{name}` has {wording.count(overrun.length, 'element')}"
    if not is_certain:
        message += "; it is right only for sizes that fill the grid exactly"
    notes = (call_note(access.reach), launch_note(scenario))
    report = finding(error_if(is_certain), access.index_site, message, *notes)
    return report.with_witness(overrun.trial, overrun.thread)


def _may_have_any_size(scenario: Scenario, about: list[Term], length: Term) -> bool:
    """Whether all that was guessed is the size of the buffer, which the host may give any value that was tried."""
    guessed = scenario.host_unknowns(*about)
    if scenario.launch is None or not guessed <= scenario.host_unknowns(length):
        return False
    return all(map(scenario.launch.path.may_be_anything, guessed))


def _no_bound(context: RuleContext, access: MemoryAccess) -> Finding | None:
    """With no launch in the source."""
    trace = context.trace
    is_left_to_caller = context.kernel.is_unsafe or trace.contract.requires or trace.requirements
    if is_left_to_caller or not _grows_with_grid(access):
        return None
    message = "nothing keeps this index in bounds; "
    message += f"it is right only if `{access.buffer.name}` has an element for every thread of the grid"
    return warning(access.index_site, message, call_note(access.reach))


def _grows_with_grid(access: MemoryAccess) -> bool:
    in_index = {term.op for term in terms.subterms(access.pointer.offset)}
    in_conditions = {term.op for term in terms.subterms(*access.reach.terms)}
    is_global_id = Op.BLOCK in in_index and Op.THREAD in in_index
    return is_global_id and in_index.isdisjoint(_MAY_LIMIT_AN_INDEX) and in_conditions.isdisjoint(_MAY_LIMIT_THE_GRID)


def _edits_to_get_mut(context: RuleContext, access: MemoryAccess) -> list[SiteEdit]:
    """Rewrites `*slice.get_unchecked_mut(i) = value` with `get_mut`, if that gives the same element."""
    target = context.syntax_at(access.site)
    assignment = None if target is None else target.parent
    if assignment is None or assignment.type not in ("assignment_expression", "compound_assignment_expr"):
        return []
    if not access.writes or access.reach.call_sites or not _is_at_index_1d(context, access):
        return []
    name = access.buffer.name
    text = nodes.text(assignment)
    # The new code borrows the slice and declares `element`, so the value may use neither name.
    uses_of_names = re.findall(rf"\b(?:{name}|element)\b", text)
    if not text.startswith(f"*{name}.get_unchecked_mut(") or len(uses_of_names) > 1:
        return []
    end = context.kernel.item.site_at(assignment.end_byte, assignment.end_byte)
    opening = f"if let Some(element) = {name}.get_mut(cuda_device::thread::index_1d()) {{ *element"
    return [(access.site, opening), (end, " }")]


def _is_at_index_1d(context: RuleContext, access: MemoryAccess) -> bool:
    """Whether `index_1d()` is valid for this slice and this kernel, and is the index that is used."""
    buffer = access.buffer
    is_parameter = buffer.kind is BufferKind.DISJOINT and access.pointer.view_site is None
    is_1d = buffer.index_space is IndexSpace.INDEX_1D and context.guesser.unread_axes == [1, 2]
    return is_parameter and is_1d and access.pointer.offset is GLOBAL_ID[0]
