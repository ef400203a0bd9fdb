"""Numbers, lists and extents, as users of Rust, NumPy and JSON type them. Bad text is a `ValueError`."""

import json
import re

import numpy as np

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.ptx.datatypes import Array
from oxide_lsp.workspace import runs

_NUMBER = re.compile(r'"?[-+]?[\w.:]+(?:(?<=[eE])[-+]\w+)?"?')
_TYPE_SUFFIX = re.compile(r"_?(?:[iu](?:8|16|32|64|128|size)|(?P<float>f(?:16|32|64)))$")
_NAMESPACE = re.compile(r"(?:np|numpy|math)\.|f(?:16|32|64)::")
_TRAILING_COMMA = re.compile(r"(?<=[\w\]])\s*,\s*\]")
_AS_BRACKETS = str.maketrans("()", "[]")
_BETWEEN_EXTENTS = re.compile(r"\s*[,x×]\s*|\s+")


def array(text: str) -> Array:
    """A number, or a list of any depth. It holds Python's numbers, since NumPy would round large ones."""
    try:
        as_json = _NUMBER.sub(lambda word: json.dumps(_number(word[0])), text.translate(_AS_BRACKETS))
        numbers = np.array(json.loads(_TRAILING_COMMA.sub("]", as_json)), object)
    except ValueError:
        raise ValueError("it is not a number or a list") from None
    if not all(isinstance(number, int | float) for number in numbers.flat):
        raise ValueError("it is not made of numbers, in rows of one length")
    return numbers


def _number(word: str) -> int | float:
    word = _NAMESPACE.sub("", word.strip('"')).lower()
    if word in ("true", "false"):
        return word == "true"
    is_hexadecimal = word.lstrip("+-").startswith("0x")
    suffix = _TYPE_SUFFIX.search(word)
    if suffix and not (is_hexadecimal and suffix["float"]):  # `0xf32` has no suffix
        word = word[: suffix.start()]
    word = word.replace("neg_inf", "-inf")
    try:
        return int(word, 0 if re.match(r"[-+]?0[xob]", word) else 10)
    except ValueError:
        return float(word)


def count(text: str) -> int:
    """A whole number that is not negative."""
    number = array(text).item() if "," not in text else None
    if type(number) is not int or number < 0:
        raise ValueError(text)
    return number


def indices(text: str) -> list[int]:
    """The place of an element, such as `300` or `[17, 40]`."""
    return [count(word) for word in re.split(r"\s*,\s*|\s+", text.strip().strip("()[]").strip())]


def extents(text: str) -> Dim3:
    """A grid or a block, such as `4`, `4,3`, `4x3` or `(2, 1, 1)`."""
    words = _BETWEEN_EXTENTS.split(text.strip().strip("()[]").strip().removesuffix(","))
    if any(word.startswith("0") for word in words[1:]):  # `1,024` is meant as one number
        raise ValueError(text)
    return runs.extents([count(word) for word in words])
