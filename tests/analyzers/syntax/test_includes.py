import pytest

from oxide_analyzers.syntax import includes
from oxide_analyzers.syntax.parse import parse
from oxide_analyzers.text import Source


@pytest.mark.parametrize(
    ("text", "files"),
    [
        ('include!("../b.rs");', ["/b.rs"]),
        ('const T: &[u8] = include_bytes![r#"a "b".bin"#];', ['/src/a "b".bin']),
        ('fn f() { f!(include_str!(concat!(env!("OUT_DIR"), "/k.ptx"))); }', ["/out/k.ptx"]),
        ('include!(concat!(env!("NOT_SET"), "/k.rs"));', []),
        ('include!(concat!(other!("a"), 1)); include!(path()); include!("a", "b");', []),
        ('// include!("b.rs")\nconst T: &str = "include!(x)";', []),
    ],
)
def test_the_files_that_are_named(text, files):
    parsed = parse(Source("/src/a.rs", text.encode()))
    assert list(includes.files_named_in(parsed, {"OUT_DIR": "/out"})) == files
