"""Keep each access to memory just as it is written, from LLVM's passes to the PTX."""

import re
from collections import Counter

from oxide_lsp.compile.embedded import ir

# Comments that reach the PTX. They stand around an access that is volatile or atomic in the source.
_STRONG_BEGINS = "// strong {"
_STRONG_ENDS = "// strong }"

_ACCESS = re.compile(
    rf"^  (?P<result>%{ir.NAME} = )?(?P<opcode>load|store) (?P<strength>volatile |atomic )?(?P<operands>.*)",
    re.MULTILINE,
)
_BULK_ACCESS = re.compile(r"^(  (?:tail )?call void @llvm\.mem(?:cpy|move|set)\..*), i1 false\)", re.MULTILINE)
_LIFETIME_MARKER = re.compile(r"^  (?:tail )?call void @llvm\.lifetime\..*\n", re.MULTILINE)
_BY_VALUE_PARAMETER = re.compile(rf"\bbyval\([^()]*\) align \d+ (%{ir.NAME})")
_LOADED_FROM = re.compile(rf", ptr (?:getelementptr [\w ]*\(i8, ptr )?([%@]{ir.NAME})(?:, i64 \d+\))?, align")
_CONSTANT = re.compile(rf"^(@{ir.NAME}) = private (?:unnamed_addr )?constant ", re.MULTILINE)
_SUFFIX_OF_COPY = re.compile(r"(?:\.i|\.sroa)\b.*|\.i\d+.*")

_LOCAL_DECLARATION = re.compile(r"^(?:\.\w+ )?(\.local .* ([\w$]+)\[\d+\];)\n", re.MULTILINE)
_FUNCTION_BODY = re.compile(r"^\{\n.*?^\}$", re.MULTILINE | re.DOTALL)


def _comment(text: str) -> str:
    """An instruction that makes no code, and that LLVM moves no access across."""
    return f'  call void asm sideeffect "{text}", ""() nounwind'


def constants_in(module: str) -> set[str]:
    """The variables that nothing can write."""
    return set(_CONSTANT.findall(module))


def without_lifetimes(body: str) -> str:
    return _LIFETIME_MARKER.sub("", body)


def with_accesses_kept(header: str, body: str, constants: set[str]) -> str:
    """Makes a function's accesses volatile, except where it reads a field of a parameter or of a constant."""
    read_only = {*constants, *_BY_VALUE_PARAMETER.findall(header)}
    for field, base, _ in ir.FIELD_ADDRESS.findall(body):
        if base in read_only:
            read_only.add(field)

    def kept(access: re.Match[str]) -> str:
        if access["strength"]:
            return f"{_comment(_STRONG_BEGINS)}\n{access[0]}\n{_comment(_STRONG_ENDS)}"
        if access["opcode"] == "store":
            return f"  store volatile {access['operands']}"
        source = _LOADED_FROM.search(access["operands"])
        if source and source[1] in read_only:
            return access[0]
        # Without the comment, the loads in the two arms of an `if` become one, which has no line.
        return f"  {access['result']}load volatile {access['operands']}\n{_comment('')}"

    body = _ACCESS.sub(kept, body)
    return _BULK_ACCESS.sub(r"\1, i1 true)", body)


class LocalArrays:
    """Gives each variable in local memory a name and bounds of its own. LLVM would put them all in one array."""

    def __init__(self, module: str) -> None:
        self._module = module
        self._times_named: Counter[str] = Counter()
        self.definitions: list[str] = []
        """What the module must have for the bodies that were returned."""

    def separated(self, body: str) -> str:
        return ir.ALLOCA.sub(self._separate, body)

    def _separate(self, variable: re.Match[str]) -> str:
        symbol = self._new_symbol(variable["result"])
        self.definitions.append(f"{symbol} = addrspace(5) global {variable['type']} undef, align {variable['align']}")
        return f"  {variable['result']} = addrspacecast ptr addrspace(5) {symbol} to ptr"

    def _new_symbol(self, value: str) -> str:
        """Such as `@weights_0`. rustc calls a temporary `_7`, or gives it only a number."""
        stem = _SUFFIX_OF_COPY.sub("", value.strip('%"'))
        if not re.fullmatch(r"[A-Za-z]\w*", stem, re.ASCII):
            stem = "temporary"
        while True:
            symbol = f"@{stem}_{self._times_named[stem]}"
            self._times_named[stem] += 1
            if symbol not in self._module:
                return symbol


def with_plain_accesses(ptx: str) -> str:
    """Takes `.volatile` off the accesses that we gave it. Those of the source and of inline PTX keep theirs."""
    lines = []
    is_strong = False
    is_inline = False
    for line in ptx.splitlines():
        comment = line.strip()
        if comment in (_STRONG_BEGINS, _STRONG_ENDS):
            is_strong = comment == _STRONG_BEGINS
        elif comment in ("// begin inline asm", "// end inline asm"):
            is_inline = comment == "// begin inline asm"
        elif not is_strong and not is_inline:
            line = line.replace("ld.volatile.", "ld.").replace("st.volatile.", "st.")
        lines.append(line)
    return "\n".join(lines) + "\n"


def with_locals_in_functions(ptx: str) -> str:
    """Moves the declaration of each of the `LocalArrays` into its function, so that each call has its own."""
    declarations = _LOCAL_DECLARATION.findall(ptx)

    def with_declarations(body: re.Match[str]) -> str:
        words = set(re.findall(r"[\w$]+", body[0]))
        used_declarations = [f"\t{declaration}\n" for declaration, name in declarations if name in words]
        return "{\n" + "".join(used_declarations) + body[0].removeprefix("{\n")

    return _FUNCTION_BODY.sub(with_declarations, _LOCAL_DECLARATION.sub("", ptx)) if declarations else ptx
