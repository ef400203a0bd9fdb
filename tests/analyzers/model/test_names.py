import pytest

from oxide_analyzers.model.names import Ambiguous, Resolver, Space
from oxide_analyzers.model.program import CrateSpec, Item
from tests.markup import ROOT, program

LIBRARY = "/lib/lib.rs"
LIBRARY_TEXT = """
    pub fn public() {}
    pub(crate) fn internal() {}
    #[macro_export] macro_rules! exported { () => {} }
"""


def resolve(text, path, space=Space.VALUE):
    """An item's path in its crate, a path outside, `Ambiguous` or None."""
    main = CrateSpec("main", ROOT, local={"library": LIBRARY}, renamed={"gpu": "cuda_device"})
    loaded = program({ROOT: text, LIBRARY: LIBRARY_TEXT}, crates=[main, CrateSpec("library", LIBRARY)])
    target = Resolver(loaded).resolve(loaded.crates[0].root, tuple(path.split("::")), space)
    if isinstance(target, Item):
        return target.key.partition("::")[2].replace("#1", "")
    return Ambiguous if isinstance(target, Ambiguous) else target


@pytest.mark.parametrize(
    ("text", "path", "expected"),
    [
        ("mod a { pub mod b { pub use super::f as g; } fn f() {} }", "self::a::b::g", "a::f"),
        ("mod a { pub fn f() {} } use a::{self as renamed};", "renamed::f", "a::f"),
        ("mod a { pub fn f() {} } use a::*; fn f() {}", "f", "f"),
        ("mod a { pub(super) fn f() {} } use a::*;", "f", "a::f"),
        ("mod a { fn f() {} } use a::*;", "f", None),
        ("use library::*;", "public", "public"),
        ("use library::*;", "internal", None),
        ("extern crate library as other;", "::other::public", "public"),
        ("extern crate self as me; fn f() {}", "me::f", "f"),
        ("struct S; impl S { fn new() {} } type Alias = S;", "Alias::new", "::new"),
        ("type A = B; type B = A;", "A::new", None),
        ("struct S;", "S::derived::more", Ambiguous),
        ("use std::mem;", "mem::swap", ("core", "mem", "swap")),
        ("use gpu::*;", "thread::index_1d", ("cuda_device", "thread", "index_1d")),
        ("use unknown::*;", "index_1d", None),
        ('#[cfg(feature = "off")] fn f() {} #[cfg(not(feature = "off"))] fn f() {}', "f", "f#2"),
        ("#[cfg(unix)] fn f() {} #[cfg(windows)] fn f() {}", "f", Ambiguous),
        ("#[cfg(unix)] fn f() {} #[cfg(windows)] use other::f;", "f", Ambiguous),
        ("#[cfg(unix)] use a::f; #[cfg(windows)] use b::f;", "f", Ambiguous),
    ],
)
def test_paths(text, path, expected):
    assert resolve(text, path) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [("#[macro_use] extern crate library;", "exported"), ("use library::*;", "exported"), ("", None)],
)
def test_the_macros_of_another_crate(text, expected):
    assert resolve(text, "exported", Space.MACRO) == expected
