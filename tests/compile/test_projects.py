"""The preview on projects of several packages, built by real Cargo."""

import json

import pytest

from tests.compile.projects import manifest

USE = "use cuda_device::*;\n"
DEVICE = 'cuda-device = { git = "https://example.invalid/cuda-oxide" }\n'


def kernel(value, name="k"):
    return f"#[kernel] pub unsafe fn {name}(to: *mut u32, x: u32) {{ *to = {value}; }}\n"


def lines(entry):
    return {(path.rpartition("/")[2], line + 1) for origin in entry.origins for path, line in origin}


@pytest.fixture
def workspace():
    return {
        "Cargo.toml": f"""
            [workspace]
            members = ["app", "libs/*"]
            [workspace.dependencies]
            {DEVICE}
            maths = {{ path = "libs/maths", default-features = false }}
        """,
        "app/Cargo.toml": manifest(
            "app",
            """
            [dependencies]
            cuda-device.workspace = true
            maths.workspace = true
            [features]
            default = ["small"]
            small = []
            big = ["maths/big"]
            """,
        ),
        "libs/maths/Cargo.toml": manifest(
            "maths",
            """
            [dependencies]
            cuda-device.workspace = true
            cuda-core = "1"
            deep = { path = "../deep", package = "deep-tables" }
            [features]
            big = []
            """,
        ),
        "libs/maths/src/lib.rs": """
            use cuda_device::*;
            mod inner;
            pub use inner::Mix;
            pub fn host_only(context: &cuda_core::CudaContext) { context.nothing(); }
            #[cfg(feature = "big")] pub const FACTOR: u32 = 70001;
            #[cfg(not(feature = "big"))] pub const FACTOR: u32 = 70002;
            pub unsafe fn staged(x: u32) -> u32 {
                static mut STAGE: SharedArray<u32, 96> = SharedArray::UNINIT;
                STAGE[x as usize] = deep::looked_up(x);
                thread::sync_threads();
                STAGE[0]
            }
            #[kernel] pub unsafe fn fill<T: Copy>(to: *mut T, value: T) { *to = value; }
        """,
        "libs/maths/src/inner.rs": """
            pub trait Mix { fn mixed(self) -> u32; }
            impl Mix for u32 {
                #[inline(never)]
                fn mixed(self) -> u32 { self * crate::FACTOR }
            }
        """,
        "libs/deep/Cargo.toml": manifest("deep-tables"),
        "libs/deep/src/lib.rs": "static T: [u32; 3] = [5, 77, 9]; pub fn looked_up(i: u32) -> u32 { T[i as usize] }",
    }


async def test_code_from_path_dependencies_is_compiled_with_its_lines(compile_, workspace):
    source = f"{USE}use maths::Mix;\n{kernel('maths::staged(x).mixed()')}"
    result = await compile_(source, workspace, root="app/src/main.rs")
    entry = result.entries["k"]
    assert not result.errors and entry.resources.shared_bytes == 96 * 4
    assert "70002" in entry.ptx and "77" in entry.ptx and "u32__mixed" in entry.ptx
    assert {("main.rs", 3), ("lib.rs", 10), ("inner.rs", 5), ("lib.rs", 1)} <= lines(entry)


async def test_an_edit_of_a_dependency_is_seen_and_its_error_is_placed_there(compile_, workspace):
    source = f"{USE}{kernel('maths::FACTOR')}{kernel('maths::staged(x)', 'other')}"
    assert "70002" in (await compile_(source, workspace, root="app/src/main.rs")).entries["k"].ptx
    workspace["libs/maths/src/lib.rs"] = workspace["libs/maths/src/lib.rs"].replace("70002", "80003")
    workspace["libs/deep/src/lib.rs"] = "pub fn looked_up(i: u32) -> u32 { i as f32 }"
    result = await compile_(source, workspace, root="app/src/main.rs")
    assert "80003" in result.entries["k"].ptx
    assert result.errors == [("E0308", "i as f32")] and "see its errors" in result.failures["other"]


@pytest.mark.parametrize(
    ("settings", "factor", "has_small"),
    [({}, "70002", True), ({"features": ("big",)}, "70001", True), ({"default_features": False}, "70002", False)],
)
async def test_features_reach_dependencies(compile_, workspace, settings, factor, has_small):
    source = f'{USE}{kernel("maths::FACTOR")}#[cfg(feature = "small")]\n{kernel("x", "small")}'
    result = await compile_(source, workspace, root="app/src/main.rs", **settings)
    assert factor in result.entries["k"].ptx and ("small" in result.entries) == has_small


async def test_a_librarys_generic_kernel_gets_the_instances_of_its_users(compile_, workspace, tmp_path):
    launch = "fn main() { cuda_host::cuda_launch! { kernel: maths::fill::<u16>, config: c, args: [p, 1] }; }"
    assert list((await compile_(launch, workspace, root="app/src/main.rs")).entries) == ["fill_u16"]
    assert list((await compile_(tmp_path / "libs/maths/src/lib.rs")).entries) == ["fill_u16"]


def registry(**crates):
    """A registry that is all there, as after `cargo vendor`."""
    files = {".cargo/config.toml": '[source.crates-io]\nreplace-with = "here"\n[source.here]\ndirectory = "vendor"'}
    for name, (more, text) in crates.items():
        files[f"vendor/{name}/Cargo.toml"] = manifest(name, more)
        files[f"vendor/{name}/src/lib.rs"] = text
        files[f"vendor/{name}/.cargo-checksum.json"] = json.dumps({"files": {}, "package": None})
    return files


async def test_registry_dependencies_are_built_when_a_kernel_needs_them(compile_, tmp_path):
    derive = """
        #[proc_macro_derive(Seeded)]
        pub fn seeded(_: proc_macro::TokenStream) -> proc_macro::TokenStream {
            "impl Own { fn seed() -> u32 { 424243 } }".parse().unwrap()
        }
    """
    files = registry(
        hashing=(
            "[features]\nodd = []",
            """
            static PRIMES: [u32; 2] = [7919, 104729];
            pub trait Hashed { fn hashed(self) -> u32; }
            #[cfg(feature = "odd")]
            impl Hashed for u32 { #[inline(never)] fn hashed(self) -> u32 { PRIMES[self as usize & 1] * 31337 } }
            """,
        ),
        libm=("", "mod math { pub fn sinf(x: f32) -> f32 { x * 1234.5 } } pub use math::sinf;"),
        seeds=("[lib]\nproc-macro = true", derive),
        broken=("", 'compile_error!("only for the host");'),
    )
    listed = 'mix = { package = "hashing", version = "0.2", features = ["odd"] }\nlibm = "0.2"\nseeds = "0.2"\n'
    files["Cargo.toml"] = manifest("app", f'[dependencies]\n{listed}broken = "0.2"\nabsent = "9"')
    source = f"{USE}use mix::Hashed;\n#[derive(Clone, seeds::Seeded)] struct Own;\n"
    bodies = {"a": "x.hashed()", "b": "libm::sinf(x as f32) as u32", "c": "Own::seed()", "d": "absent::f()"}
    source += "".join(kernel(value, name) for name, value in bodies.items()) + kernel("broken::f()", "e")
    before = {tmp_path / name for name in (*files, "src/main.rs")}
    result = await compile_(source, files, root="src/main.rs")
    assert not result.errors and "31337" in result.entries["a"].ptx and "424243" in result.entries["c"].ptx
    assert result.entries["b"].ptx.count("fma.rn.f32") > 4  # libdevice's polynomial, as with cuda-oxide
    assert "`absent`" in result.failures["d"] and "cargo fetch" in result.failures["d"]
    assert "only for the host" in result.failures["e"]
    assert {path for path in tmp_path.rglob("*") if path.is_file()} == before


async def test_kernels_made_by_macros(compile_):
    result = await compile_(
        """
        use cuda_device::*;
        macro_rules! fills {
            ($($(#[$note:meta])* $vis:vis $name:ident: $kind:ty = $value:expr, tile $size:expr;)*) => {$(
                $(#[$note])*
                #[kernel]
                $vis fn $name(mut out: DisjointSlice<$kind>) {
                    static mut TILE: SharedArray<$kind, $size> = SharedArray::UNINIT;
                    unsafe { TILE[thread::threadIdx_x() as usize] = 2 * $value };
                    thread::sync_threads();
                    if let Some(cell) = out.get_mut(thread::index_1d()) {
                        *cell = unsafe { TILE[1] };
                    }
                }
                fn host_only(context: cuda_core::Missing) {}
            )*};
        }
        macro_rules! one { ($name:ident) => { fills! { $name: u8 = wrong, tile 4; } } }
        fills! {
            #[launch_bounds(64)] pub ints: u32 = 600 + 17, tile 8 * 8;
            longs: u64 = 5, tile 32;
        }
        one!(broken);
        """
    )
    ints, program = result.entries["ints"], result.snapshot.project.program
    assert "1234" in ints.ptx and ".maxntid 64" in ints.ptx and ("main.rs", 9) in lines(ints)
    assert (ints.resources.shared_bytes, result.entries["longs"].resources.shared_bytes) == (256, 256)
    assert result.errors == [("E0425", "wrong")] and list(result.failures) == ["broken"]
    assert [program.line(kernel.name_span)[1] + 1 for kernel in result.snapshot.analysis.kernels] == [20, 21, 23]


async def test_a_macro_that_never_ends_is_given_up_on(compile_):
    result = await compile_(f"{USE}macro_rules! more {{ () => {{ #[kernel] fn f() {{}} more!(); }} }} more!();")
    assert not result.trouble and len(result.snapshot.analysis.kernels) <= 512


@pytest.mark.parametrize(
    ("body", "needed", "chain"),
    [
        ("let mut v = Vec::new(); v.push(x); v[x as usize]", "the heap", "`k` → `main::outer` → `main::inner`"),
        ('println!("{x}"); x', "through `std`", "`stdio::_print`"),
        ('use core::fmt::Write; let _ = write!(Sink, "{x}"); x', "formatting", "`fmt::write`"),
    ],
)
async def test_what_a_device_cannot_do_is_an_error_at_the_call(compile_, body, needed, chain):
    result = await compile_(
        f"""{USE}
#[inline(never)] fn inner(x: u32) -> u32 {{
    {body}
}}
#[inline(never)] fn outer(x: u32) -> u32 {{ inner(x) + 1 }}
{kernel("outer(x)")}{kernel("x", "fine")}
struct Sink;
impl core::fmt::Write for Sink {{ fn write_str(&mut self, _: &str) -> core::fmt::Result {{ Ok(()) }} }}
"""
    )
    (found,) = result.snapshot.compilation.diagnostics
    assert result.errors == [("not-on-device", body)] and needed in found.message and chain in found.message
    assert [result.snapshot.project.program.line(one.span)[1] + 1 for one in found.related] == [6, 7]
    assert list(result.entries) == ["fine"]


async def test_a_macro_call_of_the_hosts_in_a_module_goes_whole(compile_):
    result = await compile_(f"{USE}mod host {{ outside::made!(a); pub const N: u32 = 7; }}{kernel('x + host::N')}")
    assert result.only
