"""The names by which a user asks for a kernel, or for one instance of a generic kernel."""

from collections.abc import Sequence

from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.parse import RefusedError, check_nesting, parse_fragment
from oxide_lsp.compile.embedded.units import instance_name
from oxide_lsp.compile.result import Compilation, Entry
from oxide_lsp.errors import ToolError

Generics = tuple[str, ...]


def split(name: str) -> tuple[str, Generics | None]:
    """`sgemm::<8, f32>` as the kernel's name and its generic arguments. The `::` may be left out."""
    kernel, bracket, rest = name.partition("<")
    if not bracket:
        return name, None
    text = f"{{ k::<{rest} }}".encode()
    try:
        check_nesting(text)
        block = parse_fragment(text)
    except RefusedError:
        block = None
    expressions = [] if block is None else nodes.parts(block)
    if len(expressions) != 1 or expressions[0].type != "generic_function" or b"/" in text:
        raise ToolError(f"`{name}` is no instance; write it as Rust does, such as `{kernel.strip(': ')}::<8, f32>`")
    generics = tuple(" ".join(nodes.text(argument).split()) for argument in nodes.generic_arguments(expressions[0]))
    return kernel.strip().removesuffix("::").strip(), generics


def spelled(name: str, generics: Generics) -> str:
    return f"{name}::<{', '.join(generics)}>"


def parameters_of(kernel: Kernel) -> list[str]:
    """Its generic parameters as they are written, such as `const TILE: usize`."""
    return [" ".join(nodes.text(parameter).split()) for parameter in nodes.generic_parameters(kernel.item.node)]


def check(kernel: Kernel, generics: Generics) -> None:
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
    generics = split(name)[1]
    return name if generics is None else instance_name(kernel, generics)


def selected(kernel: Kernel, entries: Sequence[Entry], name: str | None) -> list[Entry]:
    wanted = entry_name(kernel, name)
    return [entry for entry in entries if wanted in (None, entry.signature.entry)]


def required(kernel: Kernel, compilation: Compilation, name: str | None) -> list[Entry]:
    """The entries that a name picks; an error that says why, if there are none."""
    every = compilation.entries.get(kernel.key, [])
    if entries := selected(kernel, every, name):
        return entries
    wanted = entry_name(kernel, name)
    if wanted is not None and (kernel.key, wanted) in compilation.failed_instances:
        raise ToolError(f"`{name}` has no PTX: {compilation.failed_instances[kernel.key, wanted]}")
    if wanted is None or (not every and (name in kernel.names or "<" in (name or ""))):
        raise ToolError(f"`{kernel.name}` has no PTX: {compilation.failures[kernel.key]}")
    known = ", ".join(entry.signature.entry for entry in every) or "none"
    raise ToolError(f"there is no instance `{name}`; there is: {known}. Ask for another as `{kernel.name}::<...>`")
