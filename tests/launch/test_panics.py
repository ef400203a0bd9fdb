from oxide_lsp.launch.panics import panics_on
from tests.markup import ROOT, program

SOURCE = """fn helper(x: Option<u32>) -> u32 {
    core::assert!(
        x != Some(7),
        "seven is not allowed"
    );
    if x == Some(1) { panic!("one") } else if x == Some(2) { panic!("two") }
    debug_assert!(x.is_some());
    x.filter(|x| *x > 0)
        .expect("naïve")
}
fn unused() { todo!() }
"""


def test_a_line_with_one_panic_has_its_text():
    panics = panics_on(program({ROOT: SOURCE}), {(ROOT, line) for line in range(10)})
    assert panics == {(ROOT, 1): 'core::assert!( x != Some(7), "seven is not allowed" )', (ROOT, 8): 'expect("naïve")'}
