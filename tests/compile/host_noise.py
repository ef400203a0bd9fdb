"""Host-only code must leave each kernel's PTX the same: `python -m tests.compile.host_noise FIRST LAST`.

A working workspace has marks where host code may stand. A seed fills them with items, methods, impls, derives,
imports, modules and dependencies that no kernel reaches. They borrow the kernels' own names, need crates that are
not there, and often do not compile.
"""

import asyncio
import random
import re
import sys
import tempfile
from pathlib import Path

from oxide_lsp.engine.service import Service
from oxide_lsp.workspace.loading import LoadContext
from tests.compile.projects import write

FILES = {
    "Cargo.toml": """
        [workspace]
        members = ["app", "maths"]
        resolver = "2"
    """,
    "app/Cargo.toml": """
        [package]
        name = "app"
        version = "0.1.0"
        edition = "2021"
        [dependencies]
        cuda-device = { git = "https://example.invalid/cuda-oxide" }
        maths = { path = "../maths" }
        @dependencies
    """,
    "app/src/main.rs": """
        @crate_attributes
        @imports
        #[macro_use]
        mod shapes;
        mod kernels;
        @items
        pub const BIAS: f32 = 0.25;
        pub use shapes::Mode;
        @items
        fn main() {}
    """,
    "app/src/shapes.rs": """
        use core::ops::{Add, Index};
        @imports
        @items
        @derives
        #[derive(Clone, Copy)]
        pub struct Point { @field_attribute pub x: f32, @field_attribute pub y: f32 }
        impl Point {
            @methods(Point)
            pub const ORIGIN: Self = Point { x: 0.0, y: 1.5 };
            pub fn new(x: f32, y: f32) -> Self { Self { x, y } }
            @methods(Point)
            #[inline(never)]
            pub fn norm(self) -> f32 { self.dot(self).sqrt() }
            fn dot(self, other: Self) -> f32 { self.x * other.x + self.y * other.y }
        }
        @impls(Point)
        impl Add for Point {
            type Output = Point;
            fn add(self, other: Point) -> Point { Point::new(self.x + other.x, self.y + other.y) }
        }
        @derives
        #[derive(Clone, Copy, PartialEq)]
        pub enum Mode { @field_attribute Plain, @field_attribute Doubled }
        @impls(Mode)
        impl From<u32> for Mode {
            fn from(flag: u32) -> Mode { if flag == 0 { Mode::Plain } else { Mode::Doubled } }
        }
        @derives
        pub struct Tile<const N: usize>(pub [f32; N]);
        impl<const N: usize> Index<usize> for Tile<N> {
            type Output = f32;
            fn index(&self, at: usize) -> &f32 { &self.0[at % N] }
        }
        impl<const N: usize> Tile<N> {
            pub fn filled(value: f32) -> Self { Tile([value; N]) }
            @methods(Tile)
        }
        @derives
        pub struct Flush(pub *mut u32);
        impl Drop for Flush {
            fn drop(&mut self) { unsafe { *self.0 = 7177 } }
        }
        @derives
        pub struct Steps { pub left: u32 }
        impl Iterator for Steps {
            type Item = u32;
            fn next(&mut self) -> Option<u32> { self.left = self.left.checked_sub(3)?; Some(self.left) }
        }
        @impls(Steps)
        macro_rules! squared { ($value:expr) => { $crate::shapes::square($value) }; }
        pub fn square(value: f32) -> f32 { value * value }
        @items
    """,
    "app/src/kernels.rs": """
        use cuda_device::{DisjointSlice, SharedArray, kernel, thread};
        use crate::shapes::*;
        use maths::prelude::*;
        @imports
        @items
        const LIMIT: u32 = maths::WIDTH * 2;

        #[kernel]
        pub fn norms(input: &[f32], scale: f32, mut out: DisjointSlice<f32>) {
            let index = thread::index_1d();
            let config = index.get();
            if config < input.len() {
                let point = Point::new(input[config], scale) + Point::ORIGIN;
                if let Some(cell) = out.get_mut(index) { *cell = point.norm().max(crate::BIAS); }
            }
        }
        @items
        #[kernel]
        pub fn modes(flag: u32, input: &[f32], mut out: DisjointSlice<f32>) {
            let tile = Tile::<4>::filled(input[0]);
            let load = |at: u32| tile[at as usize];
            let mode: crate::Mode = flag.into();
            let value = match flag { LIMIT => 9.0, _ if mode == Mode::Plain => load(flag), _ => squared!(load(1)) };
            if let Some(cell) = out.get_mut(thread::index_1d()) { *cell = value; }
        }

        #[kernel]
        pub unsafe fn staged(count: u32, done: *mut u32, mut out: DisjointSlice<u32>) {
            static mut STAGE: SharedArray<u32, { maths::WIDTH as usize }> = SharedArray::UNINIT;
            let _flush = Flush(done);
            let run = thread::threadIdx_x();
            STAGE[run as usize] = Steps { left: count }.map(|step| step.mixed()).sum();
            thread::sync_threads();
            if let Some(cell) = out.get_mut(thread::index_1d()) { *cell = apply(Halve, STAGE[0]); }
        }
        @items
    """,
    "maths/Cargo.toml": """
        [package]
        name = "maths"
        version = "0.1.0"
        edition = "2021"
        [dependencies]
        @dependencies
    """,
    "maths/src/lib.rs": """
        @crate_attributes
        @imports
        pub mod prelude {
            pub use crate::{Halve, Mix, apply};
            @imports
        }
        pub const WIDTH: u32 = 64;
        @items
        pub trait Mix { fn mixed(self) -> u32; }
        macro_rules! mixes {
            ($($kind:ty),*) => { $(impl Mix for $kind { fn mixed(self) -> u32 { self as u32 * 31 } })* }
        }
        mixes!(u8, u32);
        pub trait Operation {
            fn call(&self, value: u32) -> u32;
            @declared
        }
        @derives
        pub struct Halve;
        impl Operation for Halve {
            @defined
            fn call(&self, value: u32) -> u32 { value / 2 }
        }
        @impls(Halve)
        pub fn apply<O: Operation>(operation: O, value: u32) -> u32 { operation.call(value) + 1 }
        @items
    """,
}
KERNELS = ["modes", "norms", "staged"]

# Names that the kernels use for something else.
METHODS = ["len", "get", "get_mut", "sqrt", "checked_sub", "unwrap", "iter", "min", "abs", "upload", "zeroed"]
VARIABLES = [
    "input",
    "scale",
    "out",
    "index",
    "config",
    "point",
    "cell",
    "load",
    "tile",
    "mode",
    "flag",
    "run",
    "value",
]
OUTSIDE_CRATES = ["serde", "clap", "thiserror", "anyhow", "rayon", "cuda-core", "cuda-host"]
HOST_TYPES = [
    "cuda_core::CudaStream",
    "std::fs::File",
    "Vec<String>",
    "anyhow::Error",
    "Missing",
    "u64",
    "rayon::Scope",
]
HOST_BODIES = [
    'println!("{}", std::env::args().count()); todo!()',
    'let wrong: u32 = "text"; todo!()',
    "undefined_function(); todo!()",
    "cuda_core::CudaContext::new(0).unwrap().synchronize(); todo!()",
    "let unfinished = ; todo!()",
    'let _ = include_bytes!(concat!(env!("OUT_DIR"), "/blob.bin")); todo!()',
    "let moved = String::new(); drop(moved); moved.len(); todo!()",
    "serde::missing!(a, b); todo!()",
    "let _ = 1.0f32.no_such_method(); todo!()",
    "loop {}",
    "#[cfg(set_by_script)] return todo!(); todo!()",
]
DERIVES = [
    ("#[derive(serde::Serialize, serde::Deserialize)] #[serde(deny_unknown_fields)]", '#[serde(rename = "a")]'),
    ('#[derive(Debug, thiserror::Error)] #[error("it failed")]', '#[error("{0}")]'),
    ("#[cfg_attr(all(), derive(clap::Args))] #[cfg_attr(all(), command(about))]", "#[arg(long, default_value_t = 3)]"),
    ("#[derive(cuda_core::DeviceCopy)]", ""),
    ('#[doc = include_str!("../README.md")]', "/** A comment */"),
    ("#[derive(Debug)]", "#[allow(dead_code)]"),
]
IMPORTS = [
    "use std::collections::HashMap as Map{n};",
    "use std::io::Write as _;",
    "use rayon::prelude::*;",
    "use clap::Parser as _;",
    "use cuda_core::{{CudaContext as Context{n}, missing::{{Deep{n}, deeper{n}}}}};",
    "use std::nothing::Typo{n};",
    "use crate::nowhere::Lost{n};",
    "use host_side::*;",
    "#[cfg(windows)] use winapi::um::*;",
    "extern crate serde as serde{n};",
]
CRATE_ATTRIBUTES = ["#![feature(no_such_feature)]", "#![deny(warnings)]", '#![doc = include_str!("../README.md")]']


class Noise:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.count = 0
        self.taken = set()
        self.new_files = {}
        self.trait_methods = []
        self.field_attribute = ""

    def unique(self, names, place):
        """A borrowed name, if the place has no item of that name yet."""
        self.count += 1
        name = self.random.choice(names)
        if (place, name) in self.taken:
            return f"{name}_{self.count}"
        self.taken.add((place, name))
        return name

    def some(self, make, most=3):
        return "\n".join(make() for _ in range(self.random.randint(0, most)))

    def signature(self, name, receiver=""):
        parameter, result = self.random.choices(HOST_TYPES, k=2)
        return f"fn {name}({receiver}given: {parameter}) -> {result}"

    def body(self):
        return f"{{ {self.random.choice(HOST_BODIES)} }}"

    def method(self, owner):
        return f"pub {self.signature(self.unique(METHODS, owner), '&self, ')} {self.body()}"

    def declared(self):
        self.trait_methods = [self.signature(self.unique(METHODS, "trait"), "&self, ") for _ in range(3)]
        self.trait_methods = self.trait_methods[: self.random.randint(0, 3)]
        return "\n".join(f"{signature};" for signature in self.trait_methods)

    def implementation(self, owner):
        self.count += 1
        own_trait = f"Host{self.count}"
        signature = self.signature(self.random.choice(METHODS), "&self, ")
        formatter = "fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result"
        parser = "type Err = anyhow::Error; fn from_str(text: &str) -> Result<Self, Self::Err>"
        kinds = {
            "display": f"impl std::fmt::Display for {owner} {{ {formatter} {self.body()} }}",
            "parse": f"impl std::str::FromStr for {owner} {{ {parser} {self.body()} }}",
            "default": f"impl Default for {owner} {{ fn default() -> Self {self.body()} }}",
            "marker": f"unsafe impl cuda_core::DeviceCopy for {owner} {{}}",
            "outside": f"impl rayon::Job for {owner} {{ fn run(&self) {self.body()} }}",
            "wrong": f"impl core::ops::Neg for {owner} {{ fn negate(self) {{}} }}",
            "macro": f"serde::forward_to_string!({owner});",
            "block": f"const _: () = {{ impl serde::Tagged for {owner} {{}} }};",
        }
        repeatable = [
            f"impl {owner} {{ {self.method(owner)} }}",
            f"trait {own_trait} {{ {signature}; }} impl {own_trait} for {owner} {{ {signature} {self.body()} }}",
            f"struct {own_trait};"
            f" impl From<{own_trait}> for {owner} {{ fn from(_: {own_trait}) -> Self {self.body()} }}",
            f"macro_rules! m{self.count} {{ ($t:ty) => {{ impl $t {{ fn n{self.count}() {self.body()} }} }} }}"
            f" m{self.count}!({owner});",
        ]
        return kinds.get(self.unique(list(kinds), f"impl {owner}"), self.random.choice(repeatable))

    def item(self, path):
        name = self.unique(VARIABLES, path)
        host_type = self.random.choice(HOST_TYPES)
        number = self.count
        kinds = [
            f"pub {self.signature(name)} {self.body()}",
            f"pub {self.signature(name)} {self.body()}",
            f"pub struct Host{number} {{ held: {host_type} }} impl Host{number} {{ {self.method(number)} }}",
            f"pub struct Guard{number}; impl Drop for Guard{number} {{ fn drop(&mut self) {self.body()} }}",
            f"static STATE{number}: {host_type} = missing();",
            f"const TABLE{number}: [u8; 2] = [1, 2, 3];",
            f"pub mod {name} {{ use super::*; pub {self.signature('new')} {self.body()} }}",
            f"#[cfg(test)] mod tests{number} {{ use super::*; #[test] fn checks() {self.body()} }}",
            f"mod absent{number};",
            f"thread_local! {{ static CACHE{number}: {host_type} = todo!(); }}",
            f'include!(concat!(env!("OUT_DIR"), "/generated{number}.rs"));',
            f'#[link(name = "cublas")] extern "C" {{ {self.signature(f"external{number}")}; }}',
            '#[cfg(all(feature = "a", feature = "b"))] compile_error!("not both");',
            f"#[tokio::main] async fn serve{number}() {self.body()}",
            f"const _: () = assert!(std::mem::size_of::<{host_type}>() == 0);",
            f'#[path = "host{number}.rs"] pub mod host{number};',
        ]
        self.new_files[f"{path.rpartition('/')[0]}/host{number}.rs"] = f"pub {self.signature('new')} {self.body()}"
        return self.random.choice(kinds)

    def derives(self):
        outer, self.field_attribute = self.random.choice([*DERIVES, ("", "")])
        return outer

    def dependencies(self, path):
        names = self.random.sample(OUTSIDE_CRATES, self.random.randint(0, len(OUTSIDE_CRATES)))
        lines = [f'{name} = "999"' for name in names]
        if self.random.random() < 0.5:
            lines.append('host-side = { path = "../host_side" }')
            self.new_files["host_side/Cargo.toml"] = '[package]\nname = "host-side"\nedition = "2021"\n'
            self.new_files["host_side/build.rs"] = 'fn main() { panic!("nvcc was not found"); }'
            self.new_files["host_side/src/lib.rs"] = self.some(lambda: self.item("host_side/src/lib.rs"), 6)
        if self.random.random() < 0.3:
            self.new_files[path.replace("Cargo.toml", "build.rs")] = 'fn main() { panic!("nvcc was not found"); }'
        return "\n".join(lines)

    def an_import(self):
        self.count += 1
        return self.random.choice(IMPORTS).format(n=self.count)

    def fill(self, path, mark, owner):
        makers = {
            "items": lambda: self.some(lambda: self.item(path)),
            "imports": lambda: self.some(self.an_import),
            "methods": lambda: self.some(lambda: self.method(owner)),
            "impls": lambda: self.some(lambda: self.implementation(owner)),
            "derives": self.derives,
            "field_attribute": lambda: self.field_attribute,
            "declared": self.declared,
            "defined": lambda: "\n".join(f"{signature} {self.body()}" for signature in self.trait_methods),
            "dependencies": lambda: self.dependencies(path),
            "crate_attributes": lambda: "\n".join(self.random.sample(CRATE_ATTRIBUTES, self.random.randint(0, 2))),
        }
        return makers[mark]()


def files_for(seed):
    """None gives the workspace with no noise."""
    noise = Noise(seed)

    def filled(path, text):
        def replacement(mark):
            return "" if seed is None else noise.fill(path, mark[1], mark[2])

        return re.sub(r"@(\w+)(?:\((\w+)\))?", replacement, text)

    files = {path: filled(path, text) for path, text in FILES.items()}
    return files | noise.new_files


async def compiled(service, folder, seed):
    """Each kernel's PTX, and all that is said against the workspace."""
    write(folder, files_for(seed))
    snapshot = await service.compiled(await service.analyse(folder / "app/src/kernels.rs", LoadContext()))
    result = snapshot.compilation
    ptx = {entry.signature.entry: entry.ptx for entries in result.entries.values() for entry in entries}
    complaints = [diagnostic.message for diagnostic in snapshot.diagnostics if diagnostic.severity == "error"]
    return ptx, complaints + list(result.failures.values())


async def failures(seeds, folder):
    """What is wrong under each seed that changes anything."""
    wrong = {}
    async with Service() as service:
        expected, complaints = await compiled(service, folder / "clean", None)
        assert sorted(expected) == KERNELS and not complaints, complaints
        for seed in seeds:
            ptx, complaints = await compiled(service, folder / str(seed), seed)
            service.keep_only(())
            if complaints or ptx != expected:
                wrong[seed] = complaints or [name for name in expected if ptx.get(name) != expected[name]]
    return wrong


def main():
    seeds = range(int(sys.argv[1]), int(sys.argv[2]) + 1)
    with tempfile.TemporaryDirectory() as folder:
        wrong = asyncio.run(failures(seeds, Path(folder)))
    for seed, complaints in wrong.items():
        print(seed, complaints)
    print(f"{len(seeds) - len(wrong)} of {len(seeds)} seeds leave the PTX the same")
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main()
