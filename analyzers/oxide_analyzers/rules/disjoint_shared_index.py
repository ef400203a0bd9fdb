from collections.abc import Iterator

from oxide_analyzers.diagnostics import Severity
from oxide_analyzers.flow import terms
from oxide_analyzers.flow.races import RaceWitness
from oxide_analyzers.flow.scenarios import Scenario
from oxide_analyzers.flow.terms import Op, OpaqueKind, Term
from oxide_analyzers.flow.trace import AccessKind, MemoryAccess
from oxide_analyzers.flow.uniformity import Uniformity, uniformity_of
from oxide_analyzers.flow.values import Addressing, terms_in
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.context import RuleContext
from oxide_analyzers.rules.findings import Finding, call_note, finding, launch_note, warning
from oxide_analyzers.rules.rule import rule


@rule("disjoint-shared-index", is_symptom=True)
def disjoint_shared_index(context: RuleContext) -> Iterator[Finding]:
    """A data race: two threads write one element through an unchecked index or a raw pointer.

    `get_unchecked_mut`, pointer arithmetic and `&mut [T]` leave it to you to give each thread
    its own element. An index that is right for one block only, such as `threadIdx_x()`, is an
    error where a launch has several, and a warning where no launch is known. Where the threads
    store one value through a raw pointer, the result is not in doubt, and it is only noted.
    Index with `thread::index_1d()`, let one thread write, or use an atomic.

    ```rust bad
    use cuda_device::{DisjointSlice, kernel, thread};

    #[kernel]
    pub fn halve(input: &[f32], mut out: DisjointSlice<f32>) {
        let i = thread::index_1d().get();
        if i < input.len() && i / 2 < out.len() {
            unsafe { *out.get_unchecked_mut(i / 2) = input[i] };
        }
    }
    ```

    ```rust good
    use cuda_device::{DisjointSlice, kernel, thread};

    #[kernel]
    pub fn halve(input: &[f32], mut out: DisjointSlice<f32>) {
        let i = thread::index_1d().get();
        if i < input.len() && i / 2 < out.len() && i % 2 == 0 {
            unsafe { *out.get_unchecked_mut(i / 2) = input[i] };
        }
    }
    ```
    """
    for all_writes in context.global_writes.values():
        writes = [write for write in all_writes if write not in context.explained]
        if not all(map(_is_checked, writes)):
            for scenario in context.scenarios:
                yield from _racing_writes(context, context.on_read_axes(scenario), writes)


def _is_checked(write: MemoryAccess) -> bool:
    """A race between two such writes has a cause that another rule names."""
    return write.pointer.addressing is Addressing.CHECKED


def _racing_writes(context: RuleContext, scenario: Scenario, writes: list[MemoryAccess]) -> Iterator[Finding]:
    reported: set[MemoryAccess] = set()
    for avoided_by, races in context.races(scenario, writes).by_certainty():
        condition = wording.condition_without_race(avoided_by)
        reports = []
        for write, race in races.items():
            if write in reported or (_is_checked(write) and _is_checked(race.first_access)):
                continue
            reported.add(write)
            reports.append(_report(context, scenario, write, race, condition))
        yield from _gravest(reports)

    for write in writes:
        if write not in reported and not _is_checked(write):
            yield from _race_for_some_sizes(context, scenario, write)
            yield from _race_for_some_data(context, scenario, write)


def _gravest(reports: list[Finding]) -> list[Finding]:
    """All the errors, or else one report: a condition on the launch is one fact, however many writes need it."""
    if errors := [report for report in reports if report.severity is Severity.ERROR]:
        return errors
    warnings = [report for report in reports if report.severity is Severity.WARNING]
    return (warnings or reports)[:1]


def _race_for_some_sizes(context: RuleContext, scenario: Scenario, write: MemoryAccess) -> Iterator[Finding]:
    """An index such as `i % n`."""
    offset = write.pointer.offset
    if offset.op is not Op.REM:
        return
    divisor = offset.inputs[1]
    if divisor.value or terms.reads_ids(divisor):
        return
    if race := context.races(scenario, [write]).for_some_sizes():
        yield _report(context, scenario, write, race, "the divisor is at least the number of threads")


def _race_for_some_data(context: RuleContext, scenario: Scenario, write: MemoryAccess) -> Iterator[Finding]:
    """An update such as `counts[values[i]] += 1`."""
    offset = write.pointer.offset
    is_scattered = write.kind is AccessKind.UPDATE and terms.reads_memory(offset) and terms.reads_ids(offset)
    if is_scattered and context.races(scenario, [write]).for_some_sizes(seed=0):
        message = f"this update of `{write.buffer.name}` is a data race {_condition_on_data(offset)}"
        yield warning(write.index_site, message, call_note(write.reach))


def _condition_on_data(offset: Term) -> str:
    """An index that a loop counts up from a loaded value is in a range, such as a row of a sparse matrix."""
    loads = [term for term in terms.subterms(offset, through_loads=False) if term.op is Op.LOAD]
    names = " and ".join(sorted({f"`{load.args[0].buffer_name}`" for load in loads}))
    if offset.loop_depth > max(load.loop_depth for load in loads):
        return f"if the ranges that start at the values of {names} overlap"
    return f"if {names} gives two threads the same index; use an atomic"


def _report(
    context: RuleContext, scenario: Scenario, write: MemoryAccess, race: RaceWitness, condition: str | None
) -> Finding:
    """`condition` is what avoids the race, if anything does."""
    other = race.first_access
    if _is_checked(write):  # the unchecked one is to blame
        write, other = other, write
    is_one_plain_store = write is other and write.kind is AccessKind.WRITE

    severity = Severity.ERROR
    message = wording.write_write_race(scenario, race)
    if is_one_plain_store and _stores_one_value(context, write):
        severity = Severity.INFO
        message += "; one of them would do"
    elif condition is not None:
        severity = Severity.WARNING
        message += f"; `{context.name}` is right only if {condition}"
    elif is_one_plain_store and _may_store_equal_values(write):
        severity = Severity.WARNING
        message += "; that is harmless only if the warp has made their values equal"
    notes = ((other.index_site, "the other write"), call_note(write.reach), launch_note(scenario))
    return finding(severity, write.index_site, message, *notes).with_race(race)


def _stored_terms(write: MemoryAccess) -> list[Term]:
    return [] if write.value is None else list(terms_in(write.value))


def _stores_one_value(context: RuleContext, write: MemoryAccess) -> bool:
    """Whether all threads store one value through a raw pointer: a race in name, with only one outcome."""
    if write.pointer.addressing is not Addressing.RAW:
        return False
    if context.guesser.reads_no_ids:
        return True
    return all(uniformity_of(term) <= Uniformity.GRID for term in _stored_terms(write))


def _may_store_equal_values(write: MemoryAccess) -> bool:
    """Whether the value comes from a warp operation that can give all lanes the same."""
    return any(term.label is OpaqueKind.MAY_BE_WARP_UNIFORM for term in terms.subterms(*_stored_terms(write)))
