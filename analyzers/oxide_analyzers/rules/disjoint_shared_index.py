from collections.abc import Iterator
from functools import partial

from oxide_analyzers.diagnostics import Severity
from oxide_analyzers.flow import collisions, device, terms, uniformity, witnesses
from oxide_analyzers.flow.collisions import Collision
from oxide_analyzers.flow.scenarios import Scenario
from oxide_analyzers.flow.terms import Op
from oxide_analyzers.flow.trace import Access, Action
from oxide_analyzers.flow.values import Via, terms_in
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.base import Finding, RuleContext, call_note, finding, launch_note, rule, warning


@rule("disjoint-shared-index", is_symptom=True)
def shared_index(subject: RuleContext) -> Iterator[Finding]:
    """Two threads write one element through an unchecked index or a raw pointer.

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
    for all_writes in subject.global_writes.values():
        writes = [write for write in all_writes if write not in subject.explained]
        if any(write.pointer.via is not Via.CHECKED for write in writes):
            for scenario in subject.scenarios:
                # An axis that the kernel never reads is the launch's mistake: see launch-rank.
                yield from _shared(subject, scenario.flattened(subject.bench.unread_axes), writes)


def _shared(subject: RuleContext, scenario: Scenario, writes: list[Access]) -> Iterator[Finding]:
    probe = partial(collisions.write_collisions, writes=writes)
    reported: set[Access] = set()
    for needs, met in witnesses.staged(subject.bench, scenario, writes, writes, probe):
        found = {a: c for a, c in met.items() if {a.pointer.via, c.other.pointer.via} != {Via.CHECKED}}
        condition = wording.CONDITIONS[needs]
        fresh = [_report(subject, scenario, w, c, condition) for w, c in found.items() if w not in reported]
        reported.update(found)
        # A condition on the launch is one fact about the buffer, however many writes need it.
        errors = [one for one in fresh if one.severity is Severity.ERROR]
        yield from errors or sorted(fresh, key=lambda one: one.severity is not Severity.WARNING)[:1]
    for write in writes:
        if write not in reported and write.pointer.via is not Via.CHECKED:
            yield from _conditional(subject, scenario, write)


def _conditional(subject: RuleContext, scenario: Scenario, write: Access) -> Iterator[Finding]:
    """Indices that are shared for some sizes or some data."""
    offset = write.pointer.offset
    wraps = offset.op is Op.REM and not offset.inputs[1].value and not uniformity.reads_ids(offset.inputs[1])
    if wraps and (collision := witnesses.collision(subject.bench, scenario, [write])):
        yield _report(subject, scenario, write, collision, "the divisor is at least the number of threads")
    is_scattered = write.action is Action.UPDATE and uniformity.reads_data(offset) and uniformity.reads_ids(offset)
    if is_scattered and witnesses.collision(subject.bench, scenario, [write], seed=0):
        name = write.pointer.buffer.name
        message = f"this update of `{name}` is right only if no two threads read the same index; use an atomic"
        yield warning(write.index_site, message, call_note(write))


def _stores_one_value(subject: RuleContext, write: Access, other: Access) -> bool:
    """Plain stores of one value through a raw pointer: a race in name, with only one outcome."""
    if write is not other or write.action is not Action.WRITE or write.pointer.via is not Via.RAW:
        return False
    stored = terms_in(write.value) if write.value else ()
    is_unindexed = not subject.bench.thread_axes and not subject.bench.block_axes
    return is_unindexed or all(uniformity.uniformity_of(term) <= uniformity.Uniformity.GRID for term in stored)


def _may_agree(write: Access) -> bool:
    stored = terms.subterms(*terms_in(write.value)) if write.value else ()
    return any(term.op is Op.OPAQUE and term.args[0] == device.SPREAD for term in stored)


def _report(
    subject: RuleContext, scenario: Scenario, write: Access, collision: Collision, condition: str | None
) -> Finding:
    other = collision.other
    if write.pointer.via is Via.CHECKED:
        write, other = other, write
    message = wording.both_write(scenario, collision)
    notes = ((other.index_site, "the other write"), call_note(write), launch_note(scenario))
    severity = Severity.ERROR
    if _stores_one_value(subject, write, other):
        severity, message = Severity.INFO, f"{message}; one of them would do"
    elif write is other and write.action is Action.WRITE and condition is None and _may_agree(write):
        severity, message = (
            Severity.WARNING,
            f"{message}; that is harmless only if the warp has made their values equal",
        )
    elif condition is not None:
        severity, message = Severity.WARNING, f"{message}; `{subject.name}` is right only if {condition}"
    return finding(severity, write.index_site, message, *notes).showing(collision)
