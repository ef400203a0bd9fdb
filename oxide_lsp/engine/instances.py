"""The names by which a user asks for a kernel, or for one instance of a generic kernel."""

import re
from collections.abc import Iterable, Sequence

from oxide_analyzers.analysis import Analysis
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.parse import RefusedError, check_nesting, parse_fragment
from oxide_lsp.compile.embedded.units import instance_name
from oxide_lsp.compile.result import Compilation, Entry
from oxide_lsp.errors import ToolError

Generics = tuple[str, ...]

# Rust takes `k::<-1>`, but tree-sitter only `k::<{-1}>`.
_NEGATIVE_ARGUMENT = re.compile(r"(?<=[<,])\s*(-\s*\d\w*)\s*(?=[,>])")


def split(name: str) -> tuple[str, Generics | None]:
    """`sgemm::<8, f32>` as the kernel's name and its generic arguments. The `::` may be left out."""
    kernel, bracket, rest = name.partition("<")
    if not bracket:
        return name, None
    kernel = kernel.strip().removesuffix("::").strip()
    generics = _generic_arguments(f"<{rest}")
    if generics is None:
        raise ToolError(f"`{name}` is no instance; write it as Rust does, such as `{kernel}::<8, f32>`")
    return kernel, generics


def _generic_arguments(text: str) -> Generics | None:
    """The arguments in `<8, f32>`. They are pasted into Rust code, so anything more than such a list gives None."""
    if "/" in text:  # a comment could hide the code after it
        return None
    text = _NEGATIVE_ARGUMENT.sub(r"{\1}", text)
    fragment = f"{{ k::{text} }}".encode()
    try:
        check_nesting(fragment)
        block = parse_fragment(fragment)
    except RefusedError:
        return None
    expressions = [] if block is None else nodes.parts(block)
    if len(expressions) != 1 or expressions[0].type != "generic_function":
        return None
    return tuple(_on_one_line(nodes.text(argument)) for argument in nodes.generic_arguments(expressions[0]))


def _on_one_line(text: str) -> str:
    return " ".join(text.split())


def spelled(name: str, generics: Generics) -> str:
    return f"{name}::<{', '.join(generics)}>"


def parameters_of(kernel: Kernel) -> list[str]:
    """Its generic parameters as they are written, such as `const TILE: usize`."""
    return [_on_one_line(nodes.text(parameter)) for parameter in nodes.generic_parameters(kernel.item.node)]


def check(kernel: Kernel, generics: Generics, analysis: Analysis, asked: Iterable[tuple[str, Generics]]) -> None:
    """Refuse an instance that cannot be added to those that are launched or `asked` for, each by its kernel's key.

    Whether its arguments fit the parameters is for rustc to say.
    """
    _check_count(kernel, generics)
    others = [other for key, other in asked if key == kernel.key]
    others += [launch.instance.generics for launch in analysis.launches.get(kernel.key, ()) if launch.instance]
    entry = instance_name(kernel, generics)
    # An entry's name leaves out paths and operators, so `a::T` would be shown the PTX of `b::T`.
    for other in others:
        if instance_name(kernel, other) == entry and _without_layout(other) != _without_layout(generics):
            raise ToolError(
                f"`{spelled(kernel.name, generics)}` would get the name `{entry}`, which "
                f"`{spelled(kernel.name, other)}` has; ask for that one, or write yours with a type alias or a value"
            )


def _without_layout(generics: Generics) -> list[str]:
    return ["".join(argument.split()).strip("{}") for argument in generics]


def _check_count(kernel: Kernel, generics: Generics) -> None:
    parameters = parameters_of(kernel)
    if not parameters:
        raise ToolError(f"`{kernel.name}` is not generic; name it without `::<...>`")
    if len(generics) != len(parameters):
        raise ToolError(
            f"`{kernel.name}` has the generic parameters <{', '.join(parameters)}>; give one value for each"
        )


def entry_name(kernel: Kernel, name: str | None) -> str | None:
    """The entry that a name picks. None if it is the kernel's own name, which stands for all of them."""
    if name is None or name in (kernel.name, kernel.qualified_name):
        return None
    _, generics = split(name)
    if generics is None:
        return name
    _check_count(kernel, generics)
    return instance_name(kernel, generics)


def selected(kernel: Kernel, entries: Sequence[Entry], name: str | None) -> list[Entry]:
    """The entries that a name picks, which may be none."""
    wanted = entry_name(kernel, name)
    return [entry for entry in entries if wanted in (None, entry.signature.entry)]


def required(kernel: Kernel, compilation: Compilation, name: str | None) -> list[Entry]:
    """The entries that a name picks; an error that says why, if there are none."""
    compiled = compilation.entries.get(kernel.key, [])
    if entries := selected(kernel, compiled, name):
        return entries
    wanted = entry_name(kernel, name)
    if wanted is not None and (kernel.key, wanted) in compilation.failed_instances:
        raise ToolError(f"`{name}` has no PTX: {compilation.failed_instances[kernel.key, wanted]}")
    is_valid_name = name is None or name in kernel.names or "<" in name
    if is_valid_name and not compiled:
        raise ToolError(f"`{kernel.name}` has no PTX: {compilation.failures[kernel.key]}")
    known = ", ".join(entry.signature.entry for entry in compiled) or "none"
    raise ToolError(f"there is no instance `{name}`; there is: {known}. Ask for another as `{kernel.name}::<...>`")
