import numpy as np

from oxide_analyzers.prover.problem import PointerInput, ScalarInput, ScalarKind
from oxide_analyzers.prover.verdicts import Counterexample
from oxide_analyzers.ptx.datatypes import DataType
from oxide_lsp.compile.result import Element, Entry, Field, Kind, Parameter, Part, Signature
from oxide_lsp.proving.kernel_inputs import inputs_of
from oxide_lsp.proving.witness_arguments import arguments_of

PTX = """.version 8.0
.target sm_80
.address_size 64
.visible .entry blend(.param .u64 image, .param .u64 length, .param .u32 width, .param .align 8 .b8 settings[24])
{ ret; }
"""


def number(name, size):
    return Element(size, (Field("", name),))


PIXEL = Element(2, (Field("red", "u8"), Field("green", "u8", 1)))
PADDED = Element(16, (Field("value", "f32"),))
SETTINGS = (
    Part("settings.shift", Kind.SCALAR, number("i16", 2)),
    Part("settings.mode", Kind.SCALAR, number("u8", 1), 2, variants=(("Off", 0), ("On", 1))),
    Part("settings.gain", Kind.SCALAR, number("f32", 4), 4),
    Part("settings.weights", Kind.POINTER, PADDED, 8),
    Part("settings.is_on", Kind.SCALAR, number("bool", 1), 16),
)
SIGNATURE = Signature(
    "blend",
    (
        Parameter("image", "", Kind.MATRIX, None, True, 24, 8, (Part("image", Kind.MATRIX, PIXEL),)),
        Parameter("settings", "", Kind.AGGREGATE, None, False, 24, 8, SETTINGS),
    ),
)


def test_a_matrix_is_spread_over_parameters_and_a_struct_is_within_one():
    assert inputs_of(Entry(SIGNATURE, PTX, (), "", "sm_80")) == (
        PointerInput("image", 0, 0, "image.len()", 2, DataType.U32),
        ScalarInput("image.len()", 1, 0, 8, ScalarKind.SLICE_LENGTH),
        ScalarInput("image.row_width()", 2, 0, 4, ScalarKind.UNSIGNED),
        ScalarInput("settings.shift", 3, 0, 2, ScalarKind.SIGNED),
        ScalarInput("settings.gain", 3, 4, 4, ScalarKind.FLOAT),
        PointerInput("settings.weights", 3, 8, None, 16, DataType.F32),
        ScalarInput("settings.is_on", 3, 16, 1, ScalarKind.BOOL),
    )


def test_a_counterexample_gives_them_back_as_a_user_would():
    scalars = {"image.len()": 2, "image.row_width()": 7, "settings.shift": -3, "settings.gain": 0x3FC00000}
    counterexample = Counterexample((1, 1, 1), (1, 1, 1), 0, scalars, {"image": bytes([1, 2, 3, 4])}, {}, {}, None)
    arguments = dict(arguments_of(SIGNATURE, counterexample))
    assert np.load(arguments.pop("image").removeprefix("@")).tolist() == [(1, 2), (3, 4)]
    assert arguments == {"image.row_width()": "7", "settings.shift": "-3", "settings.gain": "1.5"}
