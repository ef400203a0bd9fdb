"""Hide array indices from LLVM while it moves variables to registers.

That pass deletes an access which it can see to be outside its variable. So an index is shown to it only once we have
found it to be a constant inside the variable. An array with any other index stays in memory.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from itertools import count
from typing import NamedTuple

from oxide_lsp.compile.embedded import ir

DECLARATION = "declare i64 @oxide.hidden(i64) nounwind willreturn memory(none)"

_ELEMENT_ADDRESS = re.compile(
    rf"^ *(?P<result>%{ir.NAME}) = getelementptr (?P<flags>(?:inbounds |nuw |nusw )*)(?P<type>.*), "
    rf"ptr (?P<base>.*), i64 (?P<index>[^,\n]+)(?P<location>, !dbg !\d+)?$",
    re.MULTILINE,
)
_HIDDEN_INDEX = re.compile(rf"^  (%{ir.NAME}) = call i64 @oxide\.hidden\(i64 ([^)]+)\).*", re.MULTILINE)
_PASSES_POINTER_ON = re.compile(r"= (?:phi|select|insertvalue|ptrtoint|icmp) .*\bptr\b.*")
_ADDRESS_IN_CONSTANT = re.compile(rf"getelementptr [\w ]*\(([^,()]+), ptr (@{ir.NAME}), i64 (-?\d+)\)")
_INTEGER = re.compile(r"-?\d+")


class _Place(NamedTuple):
    """A constant offset into a local variable."""

    offset: int
    variable_size: int


def hidden(body: str) -> str:
    """Passes each index through a function that LLVM knows nothing of. The offset of a field is no index."""
    numbers = count()

    def with_hidden_index(address: re.Match[str]) -> str:
        is_constant = _INTEGER.fullmatch(address["index"]) is not None
        if is_constant and address["type"] == "i8" and "nuw" not in address["flags"]:
            return address[0]
        index = f"%hidden.{next(numbers)}"
        head = address.string[address.start() : address.start("index")]
        return f"  {index} = call i64 @oxide.hidden(i64 {address['index']})\n{head}{index}{address['location'] or ''}"

    return _ELEMENT_ADDRESS.sub(with_hidden_index, body)


def with_overrun_constants_hidden(module: str) -> str:
    """Makes a variable of each constant that has an address outside it, from which LLVM would load nothing.

    rustc folds a constant index into a constant's address, so there is no index left to hide.
    """
    offsets: dict[str, list[int]] = defaultdict(list)
    for element_type, symbol, index in _ADDRESS_IN_CONSTANT.findall(module):
        offsets[symbol].append(int(index) * (ir.size_of(element_type, {}) or 0))

    def hidden_if_overrun(constant: re.Match[str]) -> str:
        if all(0 <= offset < int(constant["size"]) for offset in offsets[constant["symbol"]]):
            return constant[0]
        return f"{constant['symbol']} = private externally_initialized global "

    return ir.CONSTANT_BYTES.sub(hidden_if_overrun, module)


def with_safe_indices_shown(body: str, types: Mapping[str, str]) -> str:
    """Shows each constant index that selects an element of a local variable. `types` defines the named types."""
    hidden_values: dict[str, str] = dict(_HIDDEN_INDEX.findall(body))
    places = {}
    for variable in ir.ALLOCA.finditer(body):
        if size := ir.size_of(variable["type"], types):
            places[variable["result"]] = _Place(0, size)

    safe_indices = set()
    for address in _ELEMENT_ADDRESS.finditer(body):
        base = places.get(address["base"])
        operand: str = address["index"]
        index = hidden_values.get(operand, operand)
        element_size = ir.size_of(address["type"], types) if base else None
        if base is None or element_size is None or not _INTEGER.fullmatch(index):
            continue
        offset = base.offset + int(index) * element_size
        if 0 <= offset <= base.variable_size - element_size:
            places[address["result"]] = _Place(offset, base.variable_size)
            safe_indices.add(operand)

    def shown_if_safe(address: re.Match[str]) -> str:
        index = address["index"]
        if index not in safe_indices or index not in hidden_values:
            return address[0]
        head = address.string[address.start() : address.start("index")]
        return f"{head}{hidden_values[index]}{address['location'] or ''}"

    return _ELEMENT_ADDRESS.sub(shown_if_safe, body)


def with_elements_not_null(body: str) -> str:
    """Tells LLVM that an element of an array is not at null, so that `Some(&a[i])` needs no test at run time.

    It is the one assumption of this build. An index that breaks it is exactly minus the array's address.
    """
    compared = {value for line in _PASSES_POINTER_ON.findall(body) for value in ir.LOCAL_VALUE.findall(line)}
    numbers = count()

    def with_assumption(address: re.Match[str]) -> str:
        if address["result"] not in compared:
            return address[0]
        name = f"%not.null.{next(numbers)}"
        return (
            f"{address[0]}\n"
            f"  {name}.base = icmp eq ptr {address['base']}, null\n"
            f"  {name}.element = icmp ne ptr {address['result']}, null\n"
            f"  {name} = or i1 {name}.base, {name}.element\n"
            f"  call void @llvm.assume(i1 {name})"
        )

    return _ELEMENT_ADDRESS.sub(with_assumption, body)


def with_all_indices_shown(body: str) -> str:
    return _HIDDEN_INDEX.sub(r"  \1 = add i64 \2, 0", body)
