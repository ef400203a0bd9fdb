"""What there is to compile in a crate: its kernels and helpers, and the instances that it launches."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from oxide_analyzers.analysis import Analysis
from oxide_analyzers.flow.trace import Instance, Launch, Spelling
from oxide_analyzers.model.dialect import Meaning
from oxide_analyzers.model.kernels import Kernel, attributes_of
from oxide_analyzers.model.names import Resolver
from oxide_analyzers.model.program import Crate, Item, Scope
from oxide_analyzers.syntax.parse import RefusedError, parse
from oxide_analyzers.text import Derived, Piece
from oxide_lsp.compile.embedded.source import SUPPORT_CRATE

MAX_INSTANCES = 64
KERNEL_PREFIX = "/*prefix*/"
"""Where the view puts what the real `#[kernel]` adds to a function's name."""


@dataclass(frozen=True, eq=False)
class Unit:
    item: Item
    """A kernel, a `#[device]` function, or a function of ours that makes an instance."""
    kernel: Kernel | None = None
    host: Item | None = None
    """For an instance: the function that launches it."""
    entry: str = ""
    number: int = 0

    @property
    def roots(self) -> list[Item]:
        return [self.item, self.kernel.item] if self.kernel else [self.item]


def units_of(analysis: Analysis, crate: Crate) -> list[Unit]:
    resolver, kernels = Resolver(analysis.program), {kernel.item: kernel for kernel in analysis.kernels}
    own = [
        Unit(item, kernels.get(item))
        for item in crate.functions()
        if item in kernels or (item.declaration.attributes and Meaning.DEVICE in attributes_of(item, resolver))
    ]
    return own + [unit for unit in _instances(analysis) if unit.item.scope.crate is crate]


def entry_name(*words: str) -> str:
    """A name that PTX allows."""
    return re.sub(r"\W", lambda match: f"_{ord(match[0]):x}", "_".join(words), flags=re.ASCII)


def instance_name(kernel: Kernel, instance: Instance) -> str:
    words = (word for text in instance.generics for word in re.findall(r"[^\W_]\w*(?!\w|::)", text))
    return entry_name(kernel.name, *words)


def _instances(analysis: Analysis) -> Iterator[Unit]:
    named, number = Counter[str](), 0
    for kernel in (kernel for kernel in analysis.kernels if kernel.is_generic and not kernel.instantiations):
        distinct: dict[object, tuple[Launch, Instance]] = {}
        for launch in analysis.launches.get(kernel.key, ()):
            if (one := launch.instance) is not None:
                rest = [one.statements, *(spelling for _, spelling in one.witnesses)] if one.witnesses else []
                distinct.setdefault((one.generics, *map(_text, rest)), (launch, one))
        for launch, instance in list(distinct.values())[:MAX_INSTANCES]:
            entry = instance_name(kernel, instance)
            named[entry] += 1
            number += 1
            host = analysis.program.items[launch.site.anchor]
            if item := _maker(analysis, kernel, instance, host, number):
                yield Unit(item, kernel, host.owner or host, entry + f"_{named[entry]}" * (named[entry] > 1), number)


def _text(spelling: Spelling) -> str:
    return "".join(text for text, _ in spelling)


def _path(kernel: Kernel, user: Crate) -> str | None:
    scope: Scope = kernel.item.scope
    modules = []
    while scope.item is not None:
        modules.append(f"r#{scope.item.name}")
        scope = scope.item.scope
    names = (name for name, crate in {"crate": user, **user.externs}.items() if crate is kernel.crate)
    root = next(names, None)
    return root and "::".join([root, *reversed(modules), KERNEL_PREFIX + kernel.name])


def _maker(analysis: Analysis, kernel: Kernel, instance: Instance, host: Item, number: int) -> Item | None:
    """A function, in the host's module, from which rustc infers the instance. It is never run."""
    callee, support, slots = _path(kernel, host.scope.crate), SUPPORT_CRATE, range(len(kernel.parameters))
    if callee is None:
        return None

    def placed(spelling: Spelling) -> list[Piece]:
        return [(text.encode(), site and analysis.program.span(site)) for text, site in spelling]

    passed = ", ".join(f"__slot{i}.tie({support}::parameter::<_, {i}>(__table))" for i in slots)
    head = (
        f'#[unsafe(export_name = "{support}_maker_{number}")]\n'
        f"unsafe fn {support}_maker_{number}(__table: *const *const u8) {{\nuse {support}::any as __any;\n"
    )
    middle = "".join(f"let __slot{i} = {support}::Slot::NEW;\n" for i in slots)
    middle += f"let __run = move |__table| {{ {callee}::<{', '.join(instance.generics)}>({passed}); }};\n"
    pieces = [(head.encode(), None), *placed(instance.statements), (middle.encode(), None)]
    for index, spelling in instance.witnesses:
        pieces += [(f"__slot{index}.tie(\n".encode(), None), *placed(spelling), (b");\n", None)]
    pieces.append((f"{support}::instance::<{number}, _>(__run, __table)\n}}\n".encode(), None))
    source = Derived.of(f"{host.source.path}-instance-{number}", pieces, kernel.name_span)
    try:
        found = parse(source).declarations.items
    except RefusedError:
        return None
    return Item(found[0], source, host.scope, f"{kernel.key}/{number}") if found else None
