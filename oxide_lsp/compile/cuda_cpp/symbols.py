"""The names of C++ kernels: from mangled symbols to what a programmer writes, and back."""

import ctypes
import re
from collections.abc import Callable
from functools import cache

_RUNTIMES = ("libstdc++.so.6", "libc++abi.so.1", "libc++abi.dylib")
# What is private to a file is in a namespace that is named after a hash of the file's path, and then its name.
_PRIVATE_NAMESPACE = re.compile(r"(\d?)(\d\d)(_GLOBAL__N__|_INTERNAL_)[0-9a-f]{8}_(\d+)_")
_STABLE_NAMESPACES = {"_GLOBAL__N__": "12_GLOBAL__N_1", "_INTERNAL_": "9_INTERNAL"}
_UNSPELLABLE_NAMESPACE = re.compile(r"\(anonymous namespace\)::|_GLOBAL__N_1::|_INTERNAL::")


def with_stable_names(text: str) -> str:
    """PTX or a symbol, with private namespaces named the same in every compilation."""
    pieces = []
    position = 0
    while namespace := _PRIVATE_NAMESPACE.search(text, position):
        # The digits before it are its length, and perhaps the end of the name before that.
        shortest = namespace.end() - namespace.start(3) + int(namespace[4])
        start = namespace.start(2) if int(namespace[2]) >= shortest else namespace.start(1)
        pieces += [text[position:start], _STABLE_NAMESPACES[namespace[3]]]
        position = namespace.start(3) + int(text[start : namespace.start(3)])
    return "".join([*pieces, text[position:]])


def full_name(symbol: str) -> str:
    """`ops::scale<float, 2>`: with namespaces and template arguments, and without parameters."""
    if not symbol.startswith("_Z"):
        return symbol
    declaration = _demangled(symbol)
    name = _before_group(declaration, "(", ")") if declaration else _without_runtime(symbol)
    return _UNSPELLABLE_NAMESPACE.sub("", name.removeprefix("void ")).strip()


def function_name(full: str) -> str:
    """`scale` for `ops::scale<float, 2>`."""
    words: list[str] = re.findall(r"[\w$]+", _before_group(full, "<", ">"))
    return words[-1]


def is_named(wanted: str, full: str) -> bool:
    """Whether a user means a function or an instance. Spaces, outer namespaces and Rust's `::<` make no difference."""
    wanted = re.sub(r"\s|^::", "", wanted).replace("::<", "<")
    spelled = re.sub(r"\s", "", full if "<" in wanted else _before_group(full, "<", ">"))
    return spelled == wanted or spelled.endswith(f"::{wanted}")


def _before_group(text: str, opening: str, closing: str) -> str:
    """The text without the brackets that it ends with."""
    if not text.endswith(closing):
        return text
    depth = 0
    for index in reversed(range(len(text))):
        depth += (text[index] == closing) - (text[index] == opening)
        if depth == 0:
            return text[:index]
    return text.partition(opening)[0]


def _without_runtime(symbol: str) -> str:
    """The names at the start of a symbol. Template arguments stay mangled."""
    names: list[str] = []
    rest = symbol.removeprefix("_Z")
    is_nested = rest.startswith("N")
    while (length := re.match(r"[NL]*(\d+)", rest)) and (is_nested or not names):
        end = length.end() + int(length[1])
        names.append(rest[length.end() : end])
        rest = rest[end:]
    arguments = f"<{rest}>" if rest.startswith("I") else ""
    return "::".join(names) + arguments if names else symbol


def _demangled(symbol: str) -> str | None:
    demangle = _demangler()
    return demangle(symbol) if demangle else None


@cache
def _demangler() -> Callable[[str], str | None] | None:
    """That of the C++ runtime, which every system with a C++ compiler has, but for Windows."""
    for name in _RUNTIMES:
        try:
            runtime = ctypes.CDLL(name)
        except OSError:
            continue
        return _demangler_of(runtime)
    return None


def _demangler_of(runtime: ctypes.CDLL) -> Callable[[str], str | None]:
    cxa_demangle = runtime["__cxa_demangle"]
    cxa_demangle.restype = ctypes.c_void_p

    def demangle(symbol: str) -> str | None:
        address = cxa_demangle(symbol.encode(), None, None, None)
        if not address:
            return None
        declaration = ctypes.string_at(address).decode(errors="replace")
        ctypes.CDLL(None).free(ctypes.c_void_p(address))
        return declaration

    return demangle
