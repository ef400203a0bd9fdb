import re
from collections.abc import Iterator
from functools import partial

from oxide_analyzers.flow import collisions, terms, witnesses
from oxide_analyzers.flow.scenarios import Scenario
from oxide_analyzers.flow.terms import Op, Term
from oxide_analyzers.flow.trace import Access
from oxide_analyzers.flow.values import Buffer, BufferKind, Via
from oxide_analyzers.model.program import Site
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.base import Finding, RuleContext, call_note, error, launch_note, rule, warning
from oxide_analyzers.syntax import nodes


@rule("disjoint-unbounded", is_symptom=True)
def disjoint_unbounded(subject: RuleContext) -> Iterator[Finding]:
    """An unchecked index can be past the end of its slice.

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
    for access in subject.trace.accesses:
        pointer, buffer = access.pointer, access.pointer.buffer
        is_unchecked = pointer.via in (Via.UNCHECKED, Via.RAW) and buffer.kind is not BufferKind.SHARED
        if is_unchecked and buffer.length is not None and buffer not in reported and access not in subject.explained:
            for found in (
                f for scenario in subject.scenarios for f in _outside(subject, scenario, access, buffer.length)
            ):
                reported.add(buffer)
                yield found.fixed_by("Use the checked accessor", *_checked(subject, access))


def _outside(subject: RuleContext, scenario: Scenario, access: Access, length: Term) -> Iterator[Finding]:
    bench, name = subject.bench, access.pointer.buffer.name
    about, notes = [*collisions.access_terms([access]), length], (call_note(access), launch_note(scenario))
    if scenario.launch is None:
        if _has_no_bound(subject, access):
            message = (
                f"nothing bounds this index; it is right only if `{name}` has an element for every thread of the grid"
            )
            yield warning(access.index_site, message, *notes)
    elif None not in scenario.block and scenario.knows(*about):
        trials = bench.trials(scenario, None, bench.typical_block(scenario), about)
        found, is_certain = witnesses.search(trials, partial(witnesses.overrun, access=access, limit=length))
        if found is not None:
            verb = "writes" if access.writes else "reads"
            message = f"{wording.thread(found.trial, found.thread)} {verb} `{name}[{found.element}]`, "
            message += f"but `{name}` has {wording.count(found.limit, 'element')}"
            message += "" if is_certain else "; it is right only for sizes that fill the grid exactly"
            yield (error if is_certain else warning)(access.index_site, message, *notes).naming(
                found.trial, found.thread
            )


def _has_no_bound(subject: RuleContext, access: Access) -> bool:
    trace, modifiers = subject.trace, [c for c in subject.kernel.item.node.children if c.type == "function_modifiers"]
    if trace.contract.requires or trace.requirements or any(nodes.has_child(one, "unsafe") for one in modifiers):
        return False
    offset = set(terms.subterms(access.pointer.offset))
    guards = set(terms.subterms(*collisions.terms_of(access.reach)))
    is_clamped = any(term.op in (Op.REM, Op.MIN, Op.IF, Op.LOAD, Op.OPAQUE, Op.FOREIGN, Op.AND) for term in offset)
    is_guarded = any(term.op in (Op.BLOCK, Op.OPAQUE, Op.FOREIGN) for term in guards)
    return (
        not offset.isdisjoint(terms.BLOCK) and not offset.isdisjoint(terms.THREAD) and not is_clamped and not is_guarded
    )


def _checked(subject: RuleContext, access: Access) -> list[tuple[Site, str]]:
    """`*slice.get_unchecked_mut(i) = value` as `get_mut`, where `i` is the thread's own 1-D index."""
    target, pointer = subject.node(access.site), access.pointer
    assignment = target.parent if target is not None and access.writes else None
    is_own = pointer.offset is terms.global_id(0) and pointer.buffer.kind is BufferKind.DISJOINT
    if (
        assignment is None
        or not is_own
        or pointer.buffer.space not in ("", "Index1D")
        or pointer.view
        or access.reach.calls
    ):
        return []
    name, text = pointer.buffer.name, nodes.text(assignment)
    if not text.startswith(f"*{name}.get_unchecked_mut(") or len(re.findall(rf"\b(?:{name}|element)\b", text)) > 1:
        return []
    if subject.bench.unread_axes != [1, 2] or "assignment" not in assignment.type:
        return []
    end = subject.kernel.item.site_at(assignment.end_byte, assignment.end_byte)
    return [
        (access.site, f"if let Some(element) = {name}.get_mut(cuda_device::thread::index_1d()) {{ *element"),
        (end, " }"),
    ]
