import random
import re
from pathlib import Path

import numpy as np
import pytest

from oxide_lsp.compile.result import Element, Field, Kind
from oxide_lsp.errors import ToolError
from oxide_lsp.launch import arguments, arrays
from tests.launch.launches import PARTICLE, part


@pytest.mark.parametrize(
    ("element", "text", "expected"),
    [
        ("f32", "@my: dätä.npy", [[0, 3], [1, 4], [2, 5]]),
        ("u64", f"[{2**64 - 1}, 0x10, 1]", [2**64 - 1, 16, 1]),
        ("f64", '[nan, -inf, "inf", 1e3, "-nan"]', [np.nan, -np.inf, np.inf, 1000, np.nan]),
        ("i8", "range:-2..2", [-2, -1, 0, 1]),
        ("u16", "fill:2x2:7", [[7, 7], [7, 7]]),
        ("usize", "ones:2", [1, 1]),
        ("bool", "cycle:3", [False, True, False]),
        ("f32", "[]", []),
        ("u32", "random:4:1", [51, 95, 14, 94]),
        ("i32", "random:3:1:-10..10", [0, 9, -8]),
    ],
)
def test_each_way_to_write_a_buffer(tmp_path, element, text, expected):
    np.save(tmp_path / "my: dätä.npy", np.arange(6.0).reshape(2, 3).T.astype(">f8"))
    buffer = part("x", element=element)
    expected = np.array(expected, arrays.dtype(buffer.element))
    np.testing.assert_array_equal(arguments.parse(buffer, text, tmp_path), expected, strict=True)


def test_a_struct_is_a_list_of_its_fields_or_comes_from_a_file(tmp_path):
    particles = part("x", element=PARTICLE)
    listed = arguments.parse(particles, "[[true, 2.5], [false, 3]]", tmp_path)
    assert arrays.as_list(listed) == [[True, 2.5], [False, 3]]
    assert listed.tobytes()[:5] == np.float32(2.5).tobytes() + b"\1"
    np.save(tmp_path / "saved.npy", arrays.packed(listed))
    assert arguments.parse(particles, "@saved.npy", tmp_path).tobytes() == listed.tobytes()


def test_a_pattern_leaves_a_field_valid_where_not_every_value_is():
    with_pointer = Element(16, (Field("next", "u64", 0, fixed=0), Field("value", "u64", 8)))
    assert arrays.as_list(arguments.parse(part("x", element=with_pointer), "range:1..3", Path())) == [[0, 1], [0, 2]]


@pytest.mark.parametrize(
    ("given_to", "text", "words"),
    [
        (part("n", Kind.SCALAR), "-1", "`n` cannot be '-1' (it does not fit uint32); give a `u32`"),
        (part("n", Kind.SCALAR), "1.5", "does not fit uint32"),
        (part("n", Kind.SCALAR), "[1]", "it is one number"),
        (part("n", Kind.SCALAR), "many", "it is not a number or a list"),
        (part("x"), "1", "it is not one number"),
        (part("x"), "@missing.npy", "No such file"),
        (part("x"), "@text.npy", "it is not a `.npy` file"),
        (part("x"), "@broken.npz", "it is not a `.npy` file"),
        (part("x"), "@objects.npy", "holds Python objects"),
        (part("x"), "@complex.npy", "not made of real numbers"),
        (part("x"), '["a"]', "not a number or a list"),
        (part("x"), "[[1],[2,3]]", "rows of one length"),
        (part("x"), "zeros:99999999999", "at most"),
        (part("x", Kind.AGGREGATE, count=4), "[1,2]", "it has 4 elements"),
        (part("x", Kind.AGGREGATE, count=1), "[1,2]", "it has 1 elements"),
        (part("x", element=PARTICLE), "[[1]]", "2 fields: alive, mass"),
        (part("mode", Kind.SCALAR, variants=(("Add", 0), ("Multiply", 1))), "Divide", "give one of: Add, Multiply"),
    ],
)
def test_a_bad_value_gets_its_cause_and_the_cure(tmp_path, given_to, text, words):
    np.save(tmp_path / "complex.npy", np.array([1j]))
    np.save(tmp_path / "objects.npy", np.array([None]))
    (tmp_path / "text.npy").write_text("1 2 3")
    (tmp_path / "broken.npz").write_bytes(b"PK\x03\x04")
    with pytest.raises(ToolError, match=re.escape(words)):
        arguments.parse(given_to, text, tmp_path)


def test_structs_get_dotted_names():
    given = {"config": '{"scale": 2, "inner": {"on": true}}', "pair": {"0": [1, 2]}, "x": "zeros:3"}
    expected = {"config.scale": "2", "config.inner.on": "true", "pair.0": "[1, 2]", "x": "zeros:3"}
    assert arguments.flatten(given) == expected
    with pytest.raises(ToolError, match="`config` is not JSON"):
        arguments.flatten({"config": "{scale: 2}"})


def test_any_text_is_a_value_or_a_clear_error():
    chance = random.Random(1)
    pieces = [*'[],:x.-@ 0179{}"', "zeros", "range", "random", "fill", "..", "nan", "true", "1e999", "null", "[" * 5000]
    for _ in range(3000):
        text = "".join(chance.choices(pieces, k=chance.randint(0, 6)))
        buffer = part("x", element=chance.choice(["u8", "f32", "bool"]))
        try:
            assert arguments.parse(buffer, text, Path()).dtype == arrays.dtype(buffer.element), text
        except ToolError as error:
            assert "`x` cannot be" in str(error)
