"""`#[unroll]` and `#[nounroll]`. Each copy of a loop's body leaves one volatile store in the PTX."""

import random
import re

import pytest

from oxide_lsp.engine.tools import Tools
from oxide_lsp.executors import cpu
from oxide_lsp.features import batch
from oxide_lsp.features.actions import Actions
from tests.gpu.cases import given

# The body is too large for LLVM to unroll of its own accord.
HEAD = """
    use cuda_device::*;
    const FOUR: u32 = 4;
    trait Policy { const FACTOR: u32; }
    struct Three;
    impl Policy for Three { const FACTOR: u32 = 3; }
    macro_rules! twice { ($($step:tt)*) => { $($step)* $($step)* } }
    macro_rules! work { ($to:ident, $i:expr) => {{
        let mut x = $to.read_volatile() ^ $i;
        twice! { twice! { twice! { twice! { twice! { twice! { x = x.wrapping_mul(x | 5) ^ x >> 7; } } } } } }
        $to.write_volatile(x);
    }} }
"""
WORK = "work!(to, i);"
# The body of a kernel, and the copies of `WORK` that it must have.
LOOPS = [
    (f"for i in 0..12 {{ {WORK} }}", 1),
    (f"#[unroll] for i in 0..12 {{ {WORK} }}", 12),
    (f"#[unroll] for i in (0..12).rev() {{ {WORK} }}", 12),
    (f"let mut i = 0; #[unroll] while i < 12 {{ {WORK} i += 1; }}", 12),
    (f"let mut i = 0; # [ unroll ] /* why */ loop {{ if i >= 12 {{ break; }} {WORK} i += 1; }}", 12),
    (f"#[unroll] for i in 0..12 {{ if i == n {{ break; }} {WORK} }}", 12),
    (f"#[unroll] for i in 0..6 {{ for _ in 0..n {{ {WORK} }} }}", 6),
    (f"let mut i = 0; #[unroll] while i < 12 && i < n {{ {WORK} i += 1; }}", 12),
    (f"#[unroll] for i in 0..12 {{ if i >= n {{ return; }} {WORK} }}", 12),
    (f"#[unroll] 'j: for j in 0..3 {{ #[unroll] for i in 0..4 {{ if i + j == n {{ continue 'j; }} {WORK} }} }}", 12),
    (f"let mut i = 0; loop {{ #[unroll(2)] while i < n {{ {WORK} i += 1; }} if *to > 9 {{ break; }} i = 0; }}", 2),
    # With a factor, the last iterations are a copy of their own, unless threads must stay together.
    (f"#[unroll(4)] for i in 0..n {{ {WORK} }}", 5),
    (f"#[unroll(FOUR / 2)] for i in 0..n {{ {WORK} }}", 3),
    (f"#[unroll(4)] for i in 0..n {{ {WORK} thread::sync_threads(); }}", 4),
    ("helper::<Three>(to, n);", 4),
    ("#[nounroll] for i in 0..4 { to.write_volatile(i); }", 1),
    ("#[unroll] for _ in 0..2 { #[nounroll] for i in 0..4 { to.write_volatile(i); } }", 2),
    # cuda-oxide warns of these, and does not unroll them.
    (f"#[unroll] for i in 0..n {{ {WORK} }}", 1),
    (f"#[unroll] for i in 0..1025 {{ {WORK} }}", 1),
    (f"#[unroll] for i in 0..=11 {{ {WORK} }}", 1),
    (f"#[unroll] for i in (0..24).step_by(2) {{ {WORK} }}", 1),
    (f"#[unroll(4)] for i in 0..n {{ if *to == 0 {{ break; }} {WORK} }}", 1),
]  # fmt: skip
HELPER = (
    f"#[device] unsafe fn helper<P: Policy>(to: *mut u32, n: u32) {{ #[unroll(P::FACTOR)] for i in 0..n {{ {WORK} }} }}"
)


def copies(entry):
    return entry.ptx.count("st.volatile")


@pytest.mark.parametrize("choice", ["llvmlite", "toolchain"])
async def test_each_loop_has_the_copies_that_cuda_oxide_makes(compile_, choice):
    kernels = [f"#[kernel] pub unsafe fn k{i}(to: *mut u32, n: u32) {{ {body} }}" for i, (body, _) in enumerate(LOOPS)]
    result = await compile_("\n".join([HEAD, HELPER, *kernels]), llvm=choice)
    assert not (result.failures or result.errors)
    made = [(body, copies(result.entries[f"k{i}"])) for i, (body, _) in enumerate(LOOPS)]
    assert [case for case in made if case not in LOOPS] == []
    assert all(entry.resources for entry in result.entries.values())


async def test_in_a_kernel_that_a_macro_makes_and_not_in_text(compile_):
    made = f"""
        macro_rules! make {{ ($name:ident, $factor:expr) => {{
            #[kernel] pub unsafe fn $name(to: *mut u32) {{
                // #[unroll(
                let _ = "#[unroll]";
                #[unroll($factor)]
                for i in 0..12 {{ {WORK} }}
            }}
        }} }}
        make!(k, 1 + 2);
    """
    assert copies((await compile_(HEAD + made)).only) == 3


async def test_in_a_helper_that_a_macro_makes(compile_):
    made = f"""
        macro_rules! make {{ ($($name:ident $factor:expr)*) => {{$(
            #[device] unsafe fn $name(to: *mut u32) {{ #[unroll($factor)] for i in 0..12 {{ {WORK} }} }}
        )*}} }}
        make!(helper [1, 4][1]);
        #[kernel] pub unsafe fn k(to: *mut u32) {{ helper(to) }}
    """
    assert copies((await compile_(HEAD + made)).only) == 4


async def test_the_markers_of_the_real_macros(compile_, own_library):
    source = f"""{HEAD}
        #[kernel] pub unsafe fn full(to: *mut u32) {{ for i in 0..12 {{ thread::__unroll_config::<0>(); {WORK} }} }}
        #[kernel] pub unsafe fn part(to: *mut u32) {{ for i in 0..12 {{ thread::__unroll_config::<3>(); {WORK} }} }}
    """
    result = await compile_(source, own_library(""), root="app/src/main.rs")
    assert {name: copies(entry) for name, entry in result.entries.items()} == {"full": 12, "part": 3}


async def test_an_unrolled_register_tile_is_not_in_local_memory(compile_):
    source = """
        use cuda_device::*;
        #[kernel] pub unsafe fn tile(n: usize, x: &[f32], out: *mut f32) {
            let mut sums = [0.0f32; 64];
            for k in 0..n {
                #[unroll]
                for i in 0..64 { sums[i] += x[k * 64 + i] * x[k]; }
            }
            #[unroll]
            for i in 0..64 { *out.add(i) = sums[i]; }
        }
    """
    assert (await compile_(source)).only.resources.stack_bytes == 0
    assert (await compile_(source.replace("#[unroll]", "#[nounroll]"))).only.resources.stack_bytes == 256


def random_loop(rng, depth):
    """A nest of loops that mixes its counters into `x`."""
    counter = f"i{depth}"
    steps = [
        f"x = x.wrapping_mul(31) ^ {counter};",
        rng.choice(["x ^= warp::shuffle_xor(x, 1) >> 3;", "thread::sync_threads();", ""]),
    ]
    if rng.random() < 0.5:
        steps.append(f"if ({counter} + n) % 3 == 0 {{ continue 'l{rng.randint(0, depth)}; }}")
    if rng.random() < 0.2:
        steps.append(f"if {counter} * n == 10 {{ break; }}")
    if depth < 2 and rng.random() < 0.6:
        steps.append(random_loop(rng, depth + 1))
    rng.shuffle(steps)
    attribute = rng.choice(["#[unroll]", "#[unroll(2)]", "#[unroll(3)]", "#[nounroll]"])
    limit = rng.choice(["n", "n - 1", "4"])
    if rng.random() < 0.5:
        return f"{attribute} 'l{depth}: for {counter} in 0..{limit} {{ {' '.join(steps)} }}"
    header = f"let mut {counter} = 0; {attribute} 'l{depth}: while {counter} < {limit}"
    return f"{header} {{ {counter} += 1; {' '.join(steps)} }}"


@pytest.mark.parametrize("seed", [1])
async def test_unrolling_changes_no_result(tmp_path, seed):
    rng = random.Random(seed)
    loops = "".join(f"{{ {random_loop(rng, 0)} }}\n" for _ in range(12))
    source = f"""use cuda_device::*;
        #[kernel] pub unsafe fn k(n: u32, out: *mut u32) {{
            let mut x = thread::threadIdx_x();
            {loops}
            *out.add(thread::threadIdx_x() as usize) = x;
        }}
    """
    results = []
    async with Tools() as tools:
        for name, text in {"unrolled": source, "plain": re.sub(r"#\[(no)?unroll[^]]*\]", "", source)}.items():
            path = tmp_path / f"{name}.rs"
            path.write_text(text)
            preparer = Actions(tools, batch.snapshot_of(path), path.as_posix(), "k").preparer
            launches = [await preparer.prepare(given((1,), (32,), n=str(n), out="zeros:32")) for n in (1, 5, 6)]
            results.append([cpu.run_in_process(launch).outputs["out"].tolist() for launch in launches])
    assert results[0] == results[1] and len(set(results[0][1])) > 1
