"""Kernels and launches that are made by hand, so that a test needs no compiler."""

from dataclasses import replace

from oxide_lsp.compile.embedded import layouts
from oxide_lsp.compile.result import Element, Entry, Field, Kind, Parameter, Part, Signature
from oxide_lsp.executors import cpu
from oxide_lsp.executors.result import RunResult
from oxide_lsp.launch import plan
from oxide_lsp.launch.assumptions import GeometrySource
from oxide_lsp.launch.plan import LaunchOptions
from oxide_lsp.launch.sizes import LaunchSizes
from tests.analyzers.emulator.kernels import kernel

SOURCE = "/project/kernel.rs"
STORE_INDEX = "st.global.u32 [%cell], %index;"
# Rust has put the second field first.
PARTICLE = Element(8, (Field("alive", "bool", 4), Field("mass", "f32", 0)))


def part(name, kind=Kind.SLICE, element="u32", **more):
    return Part(name, kind, layouts.number(element) if isinstance(element, str) else element, **more)


def parameter_of(part):
    size = {Kind.SLICE: 16, Kind.MATRIX: 24}.get(part.kind, 8)
    return Parameter(part.name, "T", part.kind, None, part.is_output, size, 8, (part,))


def entry(*parts, ptx=None):
    """Each part is a parameter of its own. Line N of the PTX comes from line N of `SOURCE`."""
    ptx = ptx or kernel("")
    parameters = tuple(parameter_of(part) for part in parts)
    origins = tuple(((SOURCE, number),) for number in range(len(ptx.splitlines())))
    return Entry(Signature("kernel", parameters), ptx, origins, "by hand", "sm_80")


def sizes(threads=4, **changes):
    usual = LaunchSizes((1, 1, 1), (threads, 1, 1), None, {}, threads, threads, GeometrySource.INDEXING)
    return replace(usual, **changes)


def prepare(compiled, given_sizes=None, strides=None, **options):
    launch_plan = plan.of(compiled, LaunchOptions(**options), is_cooperative=False)
    return launch_plan.launch(given_sizes or sizes(), strides or {})


def with_one_buffer(body=STORE_INDEX, declarations="", threads=4, element="u32", **arguments):
    """A launch of one block. `%cell` is the address of the thread's own `u32` in `out`."""
    out = part("out", Kind.POINTER, element, is_output=True)
    return prepare(entry(out, ptx=kernel(body, declarations)), sizes(threads), arguments=arguments)


def emulate(launch):
    return RunResult("emulator", launch, cpu.run_in_process(launch))
