import json
import math
import random

import pytest

from oxide_lsp.launch import literals


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (".5", 0.5),
        ("1_000", 1000),
        ("2.5f32", 2.5),
        ("-7i64", -7),
        ("0xff_u8", 255),
        ("0xf32", 0xF32),
        ("0b101", 5),
        ("1e-3f64", 0.001),
        ("f32::NEG_INFINITY", -math.inf),
        ("-np.inf", -math.inf),
        ("True", True),
        ("[1., 2.,]", [1.0, 2.0]),
        ("((1, 2), (3, 4))", [[1, 2], [3, 4]]),
        ('["inf", 1]', [math.inf, 1]),
        (str(2**64 - 1), 2**64 - 1),
    ],
)
def test_numbers_as_people_type_them(text, value):
    assert literals.array(text).tolist() == value


@pytest.mark.parametrize("text", ["", "oops", "1 2", "1,024", "[1, [2]]", "1..2", "[,]", "null", "1-2"])
def test_what_is_no_number(text):
    with pytest.raises(ValueError, match="it is not"):
        literals.array(text)


@pytest.mark.parametrize("seed", range(3))
def test_json_and_python_spell_the_same_values(seed):
    chance = random.Random(seed)
    floats = [chance.uniform(-1, 1) * 10.0 ** chance.randint(-30, 30) for _ in range(50)]
    values = [floats, [chance.randint(-(2**63), 2**64) for _ in range(50)]]
    assert literals.array(json.dumps(values)).tolist() == literals.array(repr(tuple(values))).tolist() == values


@pytest.mark.parametrize("text", ["4,3", "4, 3, 1", "(4, 3,)", "4x3", "4 3", "[4,3]"])
def test_extents(text):
    assert literals.extents(text) == (4, 3, 1)


@pytest.mark.parametrize("text", ["1.5", "0", "1,024", "-1", "1,2,3,4", "", "true"])
def test_what_is_no_extent(text):
    with pytest.raises(ValueError):
        literals.extents(text)
