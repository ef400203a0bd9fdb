"""The Rust that is collected for rustc to infer the instance of a generic kernel from."""

import pytest

from tests.analyzers.flow.interpreter.tracing import launches_of

KERNELS = """
    #[cuda_module] mod kernels { use super::*;
        #[kernel] pub fn scale<T, const N: usize>(input: &[T]) {}
        #[kernel] pub fn copy<T>(out: DisjointSlice<T>) {}
        #[kernel] pub fn apply<F: Fn(f32) -> f32>(f: F) {}
    }
"""


def instance_in(body, items=""):
    (launch,) = launches_of(f"{KERNELS} {items} fn main() {{ {body} }}")
    return launch.instance


def text_of(pieces):
    return " ".join("".join(text for text, _ in pieces).split())


@pytest.mark.parametrize(
    ("body", "items", "generics"),
    [
        ("module.scale::<f32, { 2 * 4 }>(&s, c, &x);", "", ("f32", "{ 2 * 4 }")),
        ("let x = DeviceBuffer::from_host(&s, &[1u8, 2])?; module.scale::<_, 4>(&s, c, &x);", "", ("u8", "4")),
        ("let x = DeviceBuffer::<Pair<u8>>::zeroed(&s, 9)?; module.copy(&s, c, &mut x);", "", ("Pair<u8>",)),
        ("let x = DeviceBuffer::<u8>::zeroed(&s, 9)?; module.copy(&s, c, RowWidth::new(&mut x, 3));", "", ("u8",)),
        ("run::<i64>();", "fn run<E>() { module.copy::<E>(&s, c, &mut x); }", ("i64",)),
        ("cuda_launch! { kernel: kernels::copy::<u16>, config: c, args: [slice_mut(x)] };", "", ("u16",)),
    ],
)
def test_generic_arguments_that_the_source_shows(body, items, generics):
    assert instance_in(body, items).generics == generics


@pytest.mark.parametrize(
    ("body", "items"),
    [
        ("module.copy(&s, c, &mut x);", ""),
        ("run(1);", "fn run<E>(value: E) { module.copy::<E>(&s, c, &mut x); }"),
        ("if let Some(k) = factor() { module.apply(&s, c, move |x| x * k); }", ""),
    ],
)
def test_launches_that_do_not_show_enough(body, items):
    assert instance_in(body, items) is None


@pytest.mark.parametrize(
    ("before", "declarations"),
    [
        ("let k = 2.0f32;", "let mut k = __any::<f32>();"),
        ("let k: Factor = read();", "let mut k = __any::<Factor>();"),
        ("let k = read() as Real;", "let mut k = __any::<Real>();"),
        ("let k = data.len();", "let mut k = 0usize;"),
        ("let k = 1u8; let k = (k, k);", "let mut k = __any::<u8>(); let mut k = (k, k);"),
        ("let (k, unused) = (1.0, 2);", "let (k, unused) = (1.0, 2);"),
        ("let k = |y: f32| y;", "let mut k = |y: f32| y;"),
        ("use other::Thing as k;", "use other::Thing as k;"),
        (
            "#[repr(C)] #[derive(Clone, Pod)] struct k; impl k {} unsafe impl DeviceCopy for k {} impl Other {}",
            "#[repr(C)] #[derive(Clone)] struct k; impl k {}",
        ),
    ],
)
def test_a_closure_comes_with_a_declaration_of_what_it_captures(before, declarations):
    instance = instance_in(f"{before} let x = 0; let f = move |x| x * k; let k = (); module.apply(&s, c, f);")
    ((position, closure),) = instance.typed_arguments
    assert (position, text_of(closure)) == (0, "move |x| x * k")
    assert text_of(instance.statements) == declarations


def test_the_variable_of_a_loop_and_the_argument_of_a_macro():
    wrapper = "macro_rules! run { ($factor:expr) => { module.apply(&s, c, move |x| x * $factor) } }"
    instance = instance_in("for k in [1.0, 2.0] { run!(k + 1.0); }", wrapper)
    assert text_of(instance.typed_arguments[0][1]) == "move |x| x * (k + 1.0)"
    assert text_of(instance.statements) == "let mut k = IntoIterator::into_iter([1.0, 2.0]).next().unwrap();"
