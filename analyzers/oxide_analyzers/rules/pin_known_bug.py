from collections.abc import Iterator
from dataclasses import dataclass

from oxide_analyzers.model import revisions
from oxide_analyzers.model.program import Site
from oxide_analyzers.rules import known_bug_searches as search
from oxide_analyzers.rules.context import RuleContext
from oxide_analyzers.rules.known_bug_searches import CodeSearch
from oxide_analyzers.rules.rule import Rule

NAME = "pin-known-bug"

_COPYING_METHODS = ("copy_to_nonoverlapping", "copy_from_nonoverlapping", "copy_from_slice")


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


_BUGS = (
    KnownBug(
        since=None,
        fixed="3697238",
        effect="leaves out `ptr::copy_nonoverlapping` and the products of `wgmma`",
        searches=(search.functions("copy_nonoverlapping", "wgmma_mma"), search.methods(*_COPYING_METHODS)),
    ),
    KnownBug(
        since=None,
        fixed="f9eeee8",
        effect="makes `x != x` and `is_nan()` false for NaN",
        searches=(search.methods("is_nan"), search.syntax("binary_expression", search.differs_from_itself)),
    ),
    KnownBug(
        since=None,
        fixed="6941d09",
        effect="gives element 0 for `&p.field[i]`, where the struct is behind a reference",
        searches=(search.syntax("reference_expression", search.borrows_element_of_field),),
    ),
    KnownBug(
        since=None,
        fixed="1215bba",
        effect="gives an enum a tag of one byte whatever its `repr` says, so it misreads one that the host wrote",
        searches=(search.items(search.has_wide_tag),),
    ),
    KnownBug(
        since=None,
        fixed="ff78a20",
        effect="makes a null pointer of the default in `unwrap_or(&0)`",
        searches=(search.syntax("call_expression", search.defaults_to_borrowed_number),),
    ),
    KnownBug(
        since=None,
        fixed="c49850f",
        effect="may read or write the wrong field of a struct that has padding between its fields",
        searches=(search.items(search.has_padding_between_fields),),
    ),
    KnownBug(
        since=None,
        fixed="1e22c88",
        effect="numbers an enum's variants from 0 whatever their discriminants are, so a `match` on `Ordering::Less` "
        "and the like takes the wrong arm (mended by 8b63a629)",
        searches=(search.syntax("scoped_identifier", search.is_ordering), search.items(search.has_own_discriminants)),
    ),
    KnownBug(
        since=None,
        fixed="790b08a",
        effect="never reports an overflow from `overflowing_add` and the like",
        searches=(search.methods("overflowing_add", "overflowing_sub", "overflowing_mul"),),
    ),
    KnownBug(
        since="acf2328",
        fixed="ab99b5a",
        effect="drops the bounds check of `a[i]` on a slice, so an index past the end touches other memory",
        searches=(search.slice_indexing,),
    ),
    KnownBug(
        since="acf2328",
        fixed="6300b8d",
        effect="drops the check of `unwrap()` and `assert!`, so a thread that should stop goes on with any value",
        searches=(search.methods("unwrap"), search.macros("assert")),
    ),
    KnownBug(
        since=None,
        fixed="124595d",
        effect="reads a `const` struct or tuple from the wrong bytes, where a field is wider than one before it",
        searches=(search.items(search.is_reordered_constant),),
    ),
)


def known_bugs(context: RuleContext) -> Iterator[tuple[KnownBug, Site]]:
    """The project pins a revision of cuda-oxide that compiles some of its kernels wrongly.

    There is one warning for each fault, on the pin in Cargo.toml. It lists the kernels, and hover on each tells too.
    The preview does not have the fault, so neither its PTX nor a run of it shows what your build does.
    Move the pin to the commit that the message names, or to a later one. These faults are known:

    - until 3697238, `ptr::copy_nonoverlapping` and the products of `wgmma` are left out;
    - until f9eeee8, `x != x` and `is_nan()` are false for NaN;
    - until 6941d09, `&p.field[i]` is always element 0;
    - until 1215bba, an enum's tag is one byte, whatever its `repr`;
    - until ff78a20, the default in `unwrap_or(&0)` is a null pointer;
    - until c49850f, a field after padding may be taken for another;
    - until 1e22c88, which merged 8b63a629, variants are numbered from 0, so a `match` on `Ordering` goes wrong;
    - until 790b08a, `overflowing_add` and the like never report an overflow;
    - after v0.2.0 and until ab99b5a, `a[i]` on a slice loses its bounds check;
    - after v0.2.0 and until 6300b8d, `unwrap()` and `assert!` lose their checks;
    - until 124595d, a `const` struct or tuple is misread if a field is wider than one before it.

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
            *cell = at.get(index.get()).and_then(|&i| x.get(i as usize)).copied().unwrap_or(0.0);
        }
    }
    ```
    """
    revision = context.kernel.crate.spec.revision
    if not revision:
        return
    for bug in _BUGS:
        if bug.is_in(revision):
            sites = [site for find in bug.searches for site in find(context)]
            if sites:
                yield bug, min(sites)


RULE = Rule(NAME, known_bugs)
