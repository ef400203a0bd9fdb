from oxide_analyzers.syntax import conditions, nodes
from oxide_analyzers.syntax.parse import parse
from oxide_analyzers.text import Source


def only_item(text):
    (item,) = parse(Source("/a.rs", text.encode())).declarations.items
    return item


def test_cfg_attr_is_opened_into_attributes_with_conditions():
    item = only_item('#[cfg_attr(a, gpu::kernel, path = "x.rs", cfg_attr(b, bounds(64)))] #[cfg_attr()] mod m;')
    kernel, path, bounds = item.attributes
    assert (kernel.path, str(kernel.condition)) == (("gpu", "kernel"), "a")
    assert nodes.text(path.value) == '"x.rs"'
    assert (nodes.text(bounds.arguments), str(bounds.condition)) == ("(64)", "all(a, b)")


def test_a_cfg_inside_cfg_attr_applies_only_under_its_condition():
    item = only_item("#[cfg(a)] #[cfg_attr(b, cfg(c))] fn f() {}")
    assert item.condition == conditions.parse("all(a, any(not(b), c))")


def test_an_item_starts_at_its_doc_comment():
    assert only_item("// no\n/// yes\n#[inline]\npub (crate) fn f() {}").start == len("// no\n")
    assert only_item("pub (crate) fn f() {}").visibility == "pub(crate)"
