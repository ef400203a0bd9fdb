"""Prove small kernels that are written in PTX, on the template of the emulator's tests."""

from oxide_analyzers.prover.precondition_parser import parse_precondition
from oxide_analyzers.prover.problem import (
    KernelInterface,
    LaunchSet,
    PointerInput,
    SafetyProperty,
    ScalarInput,
    ScalarKind,
)
from oxide_analyzers.prover.verifier import KernelVerifier
from oxide_analyzers.ptx import parser
from oxide_analyzers.ptx.datatypes import DataType
from tests.analyzers.emulator import kernels

RACES, BOUNDS, BARRIERS = SafetyProperty
SECONDS = 60
TILE = ".shared .align 4 .b8 tile[256];"
INPUTS = (
    PointerInput("out", 0, 0, element_size=4, element_type=DataType.U32),
    ScalarInput("n", 1, 0, 4, ScalarKind.UNSIGNED),
    PointerInput("data", 2, 0, "data.len()", 4, DataType.U32),
    ScalarInput("data.len()", 3, 0, 8, ScalarKind.SLICE_LENGTH),
)
PARAMETERS = ".param .u64 out_param, .param .u32 n_param, .param .u64 data_param, .param .u64 length_param"
PROLOGUE = """
.reg .b32 %n; .reg .b64 %data, %length;
ld.param.u32 %n, [n_param]; ld.param.u64 %data, [data_param]; ld.param.u64 %length, [length_param];
"""


def kernel(body, declarations=""):
    """Besides the raw pointer `%out` and `%cell`, it has a number `%n` and a slice `%data` of `%length` words."""
    return kernels.kernel(PROLOGUE + body, declarations).replace(".param .u64 out_param", PARAMETERS)


def verifier(ptx, inputs=INPUTS, threads=64, blocks=None, shared_bytes=None, assume=(), **interface):
    """Unless `blocks` is given, the grid has any length."""
    preconditions = tuple(parse_precondition(text).condition for text in assume)
    launches = LaunchSet((blocks, 1, 1), (threads, 1, 1), shared_bytes, preconditions)
    return KernelVerifier(parser.parse(ptx), KernelInterface("kernel", inputs, **interface), launches)


def decide(safety_property, body, declarations="", **settings):
    return verifier(kernel(body, declarations), **settings).decide(safety_property, SECONDS)


def status(safety_property, body, declarations="", **settings):
    return decide(safety_property, body, declarations, **settings).status


def store_at(index, value="%index"):
    """PTX for `out[index] = value`, with a 32-bit index."""
    return f"mad.wide.u32 %rd19, {index}, 4, %out; st.global.u32 [%rd19], {value};"


def tile_address(index):
    """PTX that puts the address of the word `tile[index]` in `%rd18`."""
    return f"mov.u64 %rd18, tile; mad.wide.u32 %rd18, {index}, 4, %rd18;"


def load_data(result, index):
    """PTX for `result = data[index]`, with no bounds check."""
    return f"mad.wide.u32 %rd17, {index}, 4, %data; ld.global.u32 {result}, [%rd17];"
