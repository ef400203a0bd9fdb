"""Remove the copies that rustc makes and the user did not write. They would only slow the checks down."""

import re
from collections.abc import Mapping

from oxide_lsp.compile.embedded import ir

_COPY = re.compile(
    rf"^  call void @llvm\.memcpy\.[\w.]+\(ptr (?:align \d+ )?(?P<target>%{ir.NAME}), "
    rf"ptr (?:align \d+ )?(?P<source>[%@]{ir.NAME}), i64 (?P<size>[^,]+), .*\n",
    re.MULTILINE,
)
_ADDRESS = re.compile(rf"^  (%{ir.NAME}) = getelementptr .*, ptr (%{ir.NAME}), .*", re.MULTILINE)
_LOAD = re.compile(rf"^  %{ir.NAME} = load .*", re.MULTILINE)


def without_copies_of_padding(body: str) -> str:
    """The padding of a struct stays in memory when its fields go to registers. Nothing writes it but other padding."""
    copies = list(_COPY.finditer(body))
    variable_at = {variable["result"]: variable["result"] for variable in ir.ALLOCA.finditer(body)}
    for field, base, _ in ir.FIELD_ADDRESS.findall(body):
        if base in variable_at:
            variable_at[field] = variable_at[base]
    other_code = ir.FIELD_ADDRESS.sub("", ir.ALLOCA.sub("", _COPY.sub("", body)))
    written = {variable_at.get(value) for value in ir.LOCAL_VALUE.findall(other_code)} | {None}
    while True:
        filled = {variable_at.get(copy["target"]) for copy in copies if variable_at.get(copy["source"]) in written}
        if filled <= written:
            break
        written |= filled
    return _COPY.sub(lambda copy: copy[0] if variable_at.get(copy["source"]) in written else "", body)


def without_copies_of_constants(body: str, sizes: Mapping[str, int]) -> str:
    """`TABLE[i]` copies all of a `const` first. A variable that is only such a copy becomes the constant itself.

    `sizes` has the bytes of each constant.
    """
    copies = [copy for copy in _COPY.finditer(body) if str(sizes.get(copy["source"])) == copy["size"]]
    if not copies:
        return body
    variables = {variable["result"]: variable for variable in ir.ALLOCA.finditer(body)}
    changeable = _possibly_written(body, [copy[0] for copy in copies])
    targets = [copy["target"] for copy in copies]
    for copy in copies:
        target = copy["target"]
        is_whole = target in variables and variables[target]["type"] == f"[{copy['size']} x i8]"
        if is_whole and target not in changeable and targets.count(target) == 1:
            body = body.replace(copy[0], "")
            body = body.replace(variables[target][0], f"  {target} = getelementptr i8, ptr {copy['source']}, i64 0")
    return body


def _possibly_written(body: str, ignored_lines: list[str]) -> set[str]:
    """The values that are used otherwise than to load from, and the addresses that those are computed from."""
    for line in ignored_lines:
        body = body.replace(line, "")
    base_of = dict(_ADDRESS.findall(body))
    other_code = _LOAD.sub("", _ADDRESS.sub("", ir.ALLOCA.sub("", body)))
    written = set()
    for value in ir.LOCAL_VALUE.findall(other_code):
        while value is not None and value not in written:
            written.add(value)
            value = base_of.get(value)
    return written
