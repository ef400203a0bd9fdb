from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tree_sitter import Node

from oxide_analyzers.flow.values import Addressing, BufferKind
from oxide_analyzers.model import revisions
from oxide_analyzers.model.program import Site
from oxide_analyzers.rules.context import RuleContext
from oxide_analyzers.rules.rule import Rule
from oxide_analyzers.syntax import nodes

NAME = "pin-known-bug"

CodeSearch = Callable[[RuleContext], Iterator[Site]]
"""Finds the code in a kernel and its helpers that a bug affects."""


@dataclass(frozen=True, slots=True)
class KnownBug:
    """A fault of cuda-oxide that gives wrong results."""

    since: str | None
    """The first commit of the main branch that has it. None if it was there from the start."""
    fixed: str
    """The first commit of the main branch that has the fix."""
    effect: str
    searches: tuple[CodeSearch, ...]

    def is_in(self, revision: str) -> bool:
        if self.since is not None and revisions.is_before(revision, self.since):
            return False
        return revisions.is_before(revision, self.fixed)


def _slice_indexing(context: RuleContext) -> Iterator[Site]:
    for access in context.trace.accesses:
        is_plain_slice = access.buffer.kind in (BufferKind.INPUT, BufferKind.MUTABLE)
        if is_plain_slice and access.pointer.addressing is Addressing.INDEXED:
            yield access.site


def _syntax_search(kind: str, matches: Callable[[Node], bool]) -> CodeSearch:
    """For the nodes of one kind that pass a test."""

    def search(context: RuleContext) -> Iterator[Site]:
        for key in context.trace.bodies:
            function = context.program.items[key]
            for node in nodes.descendants(function.node):
                if node.type == kind and not node.has_error and matches(node):
                    yield function.site(node)

    return search


def _method_search(*names: str) -> CodeSearch:
    return _syntax_search("field_expression", lambda node: nodes.name(nodes.field(node, "field")) in names)


def _differs_from_itself(comparison: Node) -> bool:
    """`x != x`."""
    if nodes.field(comparison, "operator").type != "!=":
        return False
    return nodes.field(comparison, "left").text == nodes.field(comparison, "right").text


def _borrows_element_of_field(borrow: Node) -> bool:
    """`&p.field[i]`."""
    borrowed = nodes.field(borrow, "value")
    if borrowed.type != "index_expression":
        return False
    array, index = nodes.parts(borrowed)
    return array.type == "field_expression" and index.type not in ("integer_literal", "range_expression")


_BUGS = (
    KnownBug(
        since="acf2328",
        fixed="ab99b5a",
        effect="drops the bounds check of `a[i]` on a slice, so an index past the end touches other memory",
        searches=(_slice_indexing,),
    ),
    KnownBug(
        since=None,
        fixed="f9eeee8",
        effect="makes `x != x` and `is_nan()` false for NaN",
        searches=(_method_search("is_nan"), _syntax_search("binary_expression", _differs_from_itself)),
    ),
    KnownBug(
        since=None,
        fixed="790b08a",
        effect="never reports an overflow from `overflowing_add` and the like",
        searches=(_method_search("overflowing_add", "overflowing_sub", "overflowing_mul"),),
    ),
    KnownBug(
        since=None,
        fixed="6941d09",
        effect="gives element 0 for `&p.field[i]`, where the struct is behind a reference",
        searches=(_syntax_search("reference_expression", _borrows_element_of_field),),
    ),
)


def known_bugs(context: RuleContext) -> Iterator[tuple[KnownBug, Site]]:
    """The project pins a revision of cuda-oxide that compiles some of its kernels wrongly.

    There is one warning for each fault, on the pin in Cargo.toml. It lists the kernels, and hover on each tells too.
    The preview does not have the fault, so neither its PTX nor a run of it shows what your build does.
    Move the pin to the commit that the message names, or to a later one. These faults are known:

    - after v0.2.0 and until ab99b5a, `a[i]` on a slice loses its bounds check;
    - until f9eeee8, `x != x` and `is_nan()` are false for NaN;
    - until 790b08a, `overflowing_add` and the like never report an overflow;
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
    revision = context.kernel.crate.spec.revision
    if not revision:
        return
    for bug in _BUGS:
        if bug.is_in(revision):
            sites = [site for search in bug.searches for site in search(context)]
            if sites:
                yield bug, min(sites)


RULE = Rule(NAME, known_bugs)
