"""Tensor maps and constant memory as arguments. tests/gpu/test_python.py runs kernels with maps."""

import re
import tomllib
from dataclasses import replace

import numpy as np
import pytest

from oxide_analyzers.emulator import TensorMap, TensorMapArgument
from oxide_analyzers.ptx.datatypes import DataType
from oxide_lsp.compile.constant_memory import constant_name
from oxide_lsp.compile.result import Kind
from oxide_lsp.errors import ToolError
from oxide_lsp.launch import packing, saved_runs, storage
from oxide_lsp.launch.assumptions import AssumedArgument
from tests.analyzers.emulator.kernels import kernel
from tests.launch.launches import emulate, entry, parameter_of, part, prepare

BF16_MAP = {"data": "[[1, 2.5, 3, 4, 5, 6, 7, 1.001]]", "type": "bf16", "box": [4, 8], "swizzle": 32}


def with_a_map(type_name="*const TmaDescriptor", **options):
    compiled = entry(part("a", Kind.POINTER))
    parameter = replace(compiled.signature.parameters[0], type=type_name)
    return prepare(replace(compiled, signature=replace(compiled.signature, parameters=(parameter,))), **options)


def test_dimensions_are_reversed_for_the_driver_and_numbers_are_rounded_to_bf16():
    (argument,) = packing.with_tensor_maps(with_a_map(arguments={"a": BF16_MAP}))
    assert isinstance(argument, TensorMapArgument)
    assert argument.tensor_map == TensorMap(DataType.BF16, (8, 1), (8, 4), 32, strides=(16,))
    assert argument.buffer.data.view(np.uint16)[[0, 1, 7]].tolist() == [0x3F80, 0x4020, 0x3F80]


def test_a_file_gives_the_type_and_a_box_makes_any_pointer_a_map(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((10, 24), np.float16))
    given = {"a": "@a.npy", "a.box": "2x8", "a.shape": "9x20"}
    launch = with_a_map("*const u8", arguments=given, folder=tmp_path)
    assert launch.description.tensor_maps == {"a": TensorMap(DataType.F16, (20, 9), (8, 2), strides=(48,))}
    assert not any(isinstance(guess, AssumedArgument) for guess in launch.description.guesses)


def test_what_is_left_out_is_a_guess_that_a_form_can_show():
    description = with_a_map().description
    assert description.arguments == {"a": "cycle:64x64", "a.type": "f32", "a.box": "16x16", "a.swizzle": "0"}
    assert description.has_default_value("a.box")


def test_a_map_is_the_same_when_it_was_prepared_or_saved(tmp_path):
    launch = with_a_map(arguments={"a": BF16_MAP})
    storage.save(launch, tmp_path)
    folders = {"project_folder": tmp_path, "argument_folder": tmp_path, "kernel_file": tmp_path / "k.rs"}
    file = saved_runs.save("map", launch.description, kernel_name="kernel", expected={}, **folders)
    for again in (storage.load(tmp_path), with_a_map(arguments=tomllib.loads(file.read_text())["runs"]["map"]["args"])):
        assert again.description.tensor_maps == launch.description.tensor_maps
        assert again.values["a"].tobytes() == launch.values["a"].tobytes()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"box": "4x32"}, "refuse the tensor map `a` (bf16, shape 1x8, box 4x32): a row of its box is 64 bytes, wider"),
        ({"box": "wide"}, "`a.box` cannot be 'wide'; give the rows and then the columns"),
        ({"swizzle": 16}, "`a.swizzle` cannot be '16'; give one of: 0, 32, 64, 128"),
        ({"shape": "2x8"}, "`a` has 8 elements, too few for the shape 2x8"),
        ({"stride": 1}, "the tensor map `a` has no `stride`; it has: data, type, shape, box, swizzle, fill"),
    ],
)
def test_a_bad_map_is_refused_with_its_cause(change, message):
    with pytest.raises(ToolError, match=re.escape(message)):
        with_a_map(arguments={"a": BF16_MAP | change})


def with_a_constant(declaration, **arguments):
    """Each thread copies its own element of `TABLE`."""
    body = "mov.u64 %rd1, TABLE; mad.wide.u32 %rd1, %thread, 4, %rd1; ld.const.u32 %r1, [%rd1];"
    ptx = kernel(f"{body} st.global.u32 [%cell], %r1;", f".const .align 4 .u32 {declaration};")
    compiled = entry(part("out", Kind.POINTER, is_output=True), ptx=ptx)
    constants = (parameter_of(part("TABLE", Kind.AGGREGATE, count=4)),)
    return prepare(replace(compiled, signature=replace(compiled.signature, constants=constants)), arguments=arguments)


def test_a_constant_has_its_value_or_else_its_initial_one(tmp_path):
    storage.save(with_a_constant("TABLE[4] = {1, 2, 3, 4}", TABLE="range:5..9"), tmp_path)
    assert emulate(storage.load(tmp_path)).outcome.outputs["out"].tolist() == [5, 6, 7, 8]
    assert emulate(with_a_constant("TABLE[4] = {1, 2, 3, 4}")).outcome.outputs["out"].tolist() == [1, 2, 3, 4]
    assert AssumedArgument("TABLE", "zeros:4") in with_a_constant("TABLE[4]").description.guesses


@pytest.mark.parametrize(
    "symbol",
    ["TAPS_2", "cuda_oxide_const_246e25db_TAPS_2", "_RNvNtCs8zlv_1c7kernels6TAPS_2", "_ZN2fx6TAPS_2E", "_ZL6TAPS_2"],
)
def test_each_compiler_has_its_own_symbol_for_a_constant(symbol):
    assert constant_name(symbol) == "TAPS_2"
