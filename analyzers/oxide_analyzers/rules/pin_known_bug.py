from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tree_sitter import Node

from oxide_analyzers.flow.values import BufferKind, Via
from oxide_analyzers.model import revisions
from oxide_analyzers.model.program import Site
from oxide_analyzers.rules.base import Rule, RuleContext
from oxide_analyzers.syntax import nodes

NAME = "pin-known-bug"

Search = Callable[[RuleContext], Iterator[Site]]


def _indexed(subject: RuleContext) -> Iterator[Site]:
    for access in subject.trace.accesses:
        if access.pointer.via is Via.INDEXED and access.pointer.buffer.kind in (BufferKind.INPUT, BufferKind.MUTABLE):
            yield access.site


def _syntax(kind: str, matches: Callable[[Node], bool]) -> Search:
    def search(subject: RuleContext) -> Iterator[Site]:
        for item in (subject.program.items[key] for key in subject.trace.bodies):
            yield from (
                item.site(n) for n in nodes.descendants(item.node) if n.type == kind and not n.has_error and matches(n)
            )

    return search


def _method(*names: str) -> Search:
    return _syntax("field_expression", lambda node: nodes.name(nodes.field(node, "field")) in names)


def _differs_from_itself(node: Node) -> bool:
    left, operator, right = (nodes.field(node, label).text for label in ("left", "operator", "right"))
    return operator == b"!=" and left == right


def _borrows_element_of_field(node: Node) -> bool:
    value = nodes.field(node, "value")
    array, index = nodes.parts(value) if value.type == "index_expression" else (value, value)
    return (
        array is not value
        and array.type == "field_expression"
        and index.type not in ("integer_literal", "range_expression")
    )


@dataclass(frozen=True, slots=True)
class KnownBug:
    """A fault of cuda-oxide that gives wrong results."""

    since: str | None
    fixed: str
    """The first commit of the main branch that has the fix."""
    effect: str
    searches: tuple[Search, ...]
    """They find the code that it affects."""

    def is_in(self, revision: str) -> bool:
        if self.since is not None and revisions.is_before(revision, self.since):
            return False
        return revisions.is_before(revision, self.fixed)


_BUGS = (
    KnownBug(
        "acf2328",
        "ab99b5a",
        "drops the bounds check of `a[i]` on a slice, so an index past the end touches other memory",
        (_indexed,),
    ),
    KnownBug(
        None,
        "f9eeee8",
        "makes `x != x` and `is_nan()` false for NaN",
        (_method("is_nan"), _syntax("binary_expression", _differs_from_itself)),
    ),
    KnownBug(
        None,
        "790b08a",
        "never reports an overflow from `overflowing_add` and its kin",
        (_method("overflowing_add", "overflowing_sub", "overflowing_mul"),),
    ),
    KnownBug(
        None,
        "6941d09",
        "gives element 0 for `&p.field[i]`, where the struct is behind a reference",
        (_syntax("reference_expression", _borrows_element_of_field),),
    ),
)


def known_bugs(subject: RuleContext) -> Iterator[tuple[KnownBug, Site]]:
    """The project pins a revision of cuda-oxide that compiles some of its kernels wrongly.

    There is one warning for each fault, on the pin in Cargo.toml. It lists the kernels, and hover on each tells too.
    The preview does not have the fault, so neither its PTX nor a run of it shows what your build does.
    Move the pin to the commit that the message names, or to a later one. These faults are known:

    - after v0.2.0 and until ab99b5a, `a[i]` on a slice loses its bounds check;
    - until f9eeee8, `x != x` and `is_nan()` are false for NaN;
    - until 790b08a, `overflowing_add` and its kin never report an overflow;
    - until 6941d09, `&p.field[i]` is always element 0.

    A `path` dependency has no revision, and gets no warning. With this in Cargo.toml:

    ```toml
    [dependencies]
    cuda-device = { git = "https://github.com/NVlabs/cuda-oxide.git", tag = "v0.2.1" }
    ```

    ```rust bad
    use cuda_device::*;

    #[kernel]
    pub fn gather(at: &[u32], x: &[f32], mut out: DisjointSlice<f32>) {
        if let Some((cell, index)) = out.get_mut_indexed() {
            *cell = x[at[index.get()] as usize];
        }
    }
    ```

    ```rust good
    use cuda_device::*;

    #[kernel]
    pub fn gather(at: &[u32], x: &[f32], mut out: DisjointSlice<f32>) {
        if let Some((cell, index)) = out.get_mut_indexed() {
            *cell = *at.get(index.get()).and_then(|&i| x.get(i as usize)).unwrap_or(&0.0);
        }
    }
    ```
    """
    pin = subject.kernel.crate.spec.revision
    for bug in _BUGS:
        if pin and bug.is_in(pin):
            sites = [site for search in bug.searches for site in search(subject)]
            if sites:
                yield bug, min(sites)


RULE = Rule(NAME, known_bugs)
