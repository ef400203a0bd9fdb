from oxide_analyzers.ptx import glossary

LINE = "\tmov.u32 %r1, %tid.x; @!%p1 ld.param.v2.f16x2 {%r1, %r2}, [a]; // ret"


def explained(word):
    return dict(glossary.explain(LINE, LINE.index(word)))


def test_the_instruction_under_the_cursor_is_explained_part_by_part():
    parts = explained("[a]")
    assert list(parts) == ["ld.param.v2.f16x2", ".v2", ".f16x2", "@!%p1"]
    assert "parameter" in parts["ld.param.v2.f16x2"] and parts[".f16x2"] == "two of `f16`" and "false" in parts["@!%p1"]


def test_a_special_register_is_explained_and_a_comment_is_not():
    assert "threadIdx" in explained("%tid")["%tid"]
    assert explained("ret") == {}
