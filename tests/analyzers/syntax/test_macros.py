import pytest

from oxide_analyzers.syntax import expansions, nodes
from oxide_analyzers.syntax.macros import expand
from oxide_analyzers.syntax.parse import parse
from oxide_analyzers.text import Source


def definition_and_call(rules, arguments):
    source = Source("/a.rs", f"macro_rules! m {{ {rules} }} m! {{ {arguments} }}".encode())
    definition, call = nodes.parts(parse(source).tree.root_node)
    return source, definition, call


def expanded_items(rules, arguments):
    source, definition, call = definition_and_call(rules, arguments)
    return expansions.expanded("/expansion", source, definition, source, call, "owner")


def tokens(text):
    return "".join(text.split())


@pytest.mark.parametrize(
    ("rules", "arguments", "expected"),
    [
        ("($x:expr) => { const A: u8 = $x * 2; }", "1 + 2", "const A: u8 = (1 + 2) * 2;"),
        (
            "($x:expr) => { type A = B<$x>; type C = D<u8, $x>; }",
            "1 + 2",
            "type A = B<{1 + 2}>; type C = D<u8, {1 + 2}>;",
        ),
        ("($x:expr, $y:expr) => { const A: B = $y; }", "f::<u8, u8>(a < b), |p, q| p", "const A: B = (|p, q| p);"),
        ("($t:ty, $n:ident) => { type $n = $t; }", "Map<u8, Vec<u8>>, A", "type A = Map<u8, Vec<u8>>;"),
        ("($t:ty $b:block) => { fn f() -> $t $b }", "u8 { 1 }", "fn f() -> u8 { 1 }"),
        ("($v:vis fn $n:ident) => { $v fn $n() {} }", "pub(crate) fn f", "pub(crate) fn f() {}"),
        ("($v:vis fn $n:ident) => { $v fn $n() {} }", "fn f", "fn f() {}"),
        ("($l:lifetime $x:literal) => { const A: &$l i8 = &$x; }", "'static -1", "const A: &'static i8 = &-1;"),
        ("($($i:item)*) => { $(#[a] $i)* }", "fn f() {} struct S;", "#[a] fn f() {} #[a] struct S;"),
        (
            "($($n:ident: [$($x:literal),*]);*) => { $(const $n: T = [$($x),*];)* }",
            "A: [1, 2]; B: []",
            "const A: T = [1, 2]; const B: T = [];",
        ),
        ("(a) => { struct A; }; ($n:ident) => { use $crate::$n; }", "b", "use owner::b;"),
    ],
)
def test_what_a_call_among_items_expands_to(rules, arguments, expected):
    assert tokens(expanded_items(rules, arguments).source.data.decode()) == tokens(expected)


@pytest.mark.parametrize(
    ("rules", "arguments"),
    [
        ("($n:ident) => {}", "1"),
        ("($x:expr) => {}", "1, 2"),
        ("($x:expr, $y:expr) => {}", ", 2"),
        ("([$x:tt]) => {}", "a"),
        ("($i:item) => {}", "fn f()"),
        ("($x:tt) => { fn $x }", "1"),
    ],
)
def test_calls_that_match_no_rule_or_give_no_items(rules, arguments):
    assert expanded_items(rules, arguments) is None


def test_each_part_of_an_expansion_maps_back_to_where_it_was_written():
    rules = "($name:ident) => { fn $name() { body() } }"
    source, _, _ = definition_and_call(rules, "größe")
    expansion = expanded_items(rules, "größe").source
    for word in ("größe", "body()"):
        start = expansion.data.index(word.encode())
        span = expansion.span(start, start + len(word.encode()))
        assert (span.path, span.start, source.text(span.start, span.end)) == (
            "/a.rs",
            source.data.index(word.encode()),
            word,
        )


def test_tokens_that_a_macro_passes_on_keep_their_range_in_the_call():
    source, definition, call = definition_and_call("($($t:tt)*) => { before(); $($t)* }", "a /* c */ + b")
    expansion = expand(definition, call.children[-1], "crate")
    own_statement, passed_on = nodes.parts(expansion.block)
    assert source.text(*expansion.range_in_call(*passed_on.byte_range)) == "a /* c */ + b"
    assert expansion.range_in_call(*own_statement.byte_range) is None


def test_an_expansion_in_a_function_that_grows_too_long_is_given_up():
    _, definition, call = definition_and_call(f"($x:tt) => {{ {'$x;' * 100} }}", "a" * 1000)
    assert expand(definition, call.children[-1], "crate") is None
