"""How the time grows with ten times the stores, loads, launches, kernels or files: `python benchmarks/growth.py`.

It takes the CPU time of `check --no-compile` in this process, so that start-up does not flatter the ratio. With
`--compile` it takes that of the whole command `check` and its helpers, which compiles and proves too.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from oxide_lsp.features import batch

Files = dict[str, str]

MANIFEST = '[package]\nname = "growth"\nversion = "0.1.0"\nedition = "2024"\n[dependencies]\ncuda-device = "0.2"\n'
IMPORTS = "use cuda_device::{DisjointSlice, SharedArray, kernel, thread};\n"
HOST_IMPORTS = "use cuda_core::{DeviceBuffer, LaunchConfig};\nuse cuda_host::cuda_launch;\n"


def kernel(name: str, statements: list[str]) -> str:
    body = "\n        ".join(statements)
    return f"""
#[kernel]
pub fn {name}(n: u32, input: &[f32], mut out: DisjointSlice<f32>) {{
    let n = n as usize;
    let i = thread::index_1d().get();
    let t = thread::threadIdx_x() as usize;
    let mut sum = 0.0f32;
    unsafe {{
        {body}
    }}
}}
"""


def small_kernel(number: int) -> str:
    store = f"if i < n && i < out.len() {{ *out.get_unchecked_mut(i) = input[i] + {number}.0; }}"
    return kernel(f"k{number}", [store])


def host(launches: list[tuple[str, int]]) -> str:
    lines = ["fn main() {", "let context = cuda_core::CudaContext::new(0).unwrap();"]
    lines.append("let stream = context.default_stream();")
    lines.append('let module = context.load_module_from_file("growth.ptx").unwrap();')
    for name, size in launches:
        lines.append(f"let input = DeviceBuffer::<f32>::zeroed(&stream, {size}).unwrap();")
        lines.append(f"let mut out = DeviceBuffer::<f32>::zeroed(&stream, {size}).unwrap();")
        config = f"config: LaunchConfig::for_num_elems({size})"
        arguments = f"args: [{size}u32, slice(input), slice_mut(out)]"
        lines.append(
            f"cuda_launch! {{ kernel: {name}, stream: stream, module: module, {config}, {arguments} }}.unwrap();"
        )
    return "\n    ".join(lines) + "\n}\n"


def crate(*items: str) -> Files:
    return {"src/main.rs": IMPORTS + HOST_IMPORTS + "".join(items)}


def stores(count: int) -> Files:
    lines = [f"*out.as_mut_ptr().add(i * {count} + {number}) = {number}.0;" for number in range(count)]
    return crate(kernel("k", lines), host([]))


def stores_by_rows(count: int) -> Files:
    lines = [f"if i < n {{ *out.as_mut_ptr().add({number} * n + i) = {number}.0; }}" for number in range(count)]
    return crate(kernel("k", lines), host([]))


def shared_stores(count: int) -> Files:
    lines = ["static mut TILE: SharedArray<f32, 256> = SharedArray::UNINIT;", "TILE[t] = input[i];"]
    for _ in range(count):
        lines += ["thread::sync_threads();", "sum += TILE[255 - t];", "thread::sync_threads();", "TILE[t] = sum;"]
    return crate(kernel("k", lines), host([("k", 1024)]))


def loads(count: int) -> Files:
    lines = [f"sum += *input.as_ptr().add({number} * n + i);" for number in range(count)]
    return crate(kernel("k", [*lines, "if i < out.len() { *out.get_unchecked_mut(i) = sum; }"]), host([]))


def checked_loads(count: int) -> Files:
    lines = [f"sum += input[i + {number}];" for number in range(count)]
    return crate(kernel("k", [*lines, "if i < out.len() { *out.get_unchecked_mut(i) = sum; }"]), host([]))


def loads_and_stores(count: int) -> Files:
    lines = [f"*out.as_mut_ptr().add(i * {count} + {number}) += input[i];" for number in range(count)]
    return crate(kernel("k", lines), host([]))


def launches(count: int) -> Files:
    return crate(small_kernel(0), host([("k0", 1000 + number) for number in range(count)]))


def kernels(count: int) -> Files:
    launched = [(f"k{number}", 1000) for number in range(count)]
    return crate(*map(small_kernel, range(count)), host(launched))


def files(count: int) -> Files:
    modules = {f"src/m{number}.rs": IMPORTS + small_kernel(number) for number in range(count)}
    return modules | crate(*(f"mod m{number};\n" for number in range(count)), host([]))


SHAPES: list[Callable[[int], Files]] = [
    stores,
    stores_by_rows,
    shared_stores,
    loads,
    checked_loads,
    loads_and_stores,
    launches,
    kernels,
    files,
]


def analysis_seconds(folder: Path) -> float:
    began = time.process_time()
    report = batch.check([folder], compile_=False)
    seconds = time.process_time() - began
    if report.notes:
        print(f"  note: {report.notes[0].message}")
    return seconds


def command_seconds(folder: Path) -> float:
    before = os.times()
    subprocess.run([sys.executable, "-m", "oxide_lsp", "check", folder], capture_output=True, check=False)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def seconds_for(sources: Files, measure: Callable[[Path], float], runs: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "src").mkdir()
        for name, text in {"Cargo.toml": MANIFEST, **sources}.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        return min(measure(Path(folder)) for _ in range(runs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=32, help="the smaller size")
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--only", help="one shape's name")
    options = parser.parse_args()
    measure, runs = (command_seconds, 1) if options.compile else (analysis_seconds, 3)
    for shape in SHAPES:
        if options.only in (None, shape.__name__):
            small = seconds_for(shape(options.count), measure, runs)
            large = seconds_for(shape(10 * options.count), measure, runs)
            print(f"{shape.__name__}: {small:.2f} s and {large:.2f} s, {large / small:.1f} times", flush=True)


if __name__ == "__main__":
    main()
