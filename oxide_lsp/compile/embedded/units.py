"""What there is to compile in a crate: its kernels and helpers, and the instances of generic kernels."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from oxide_analyzers.flow.trace import Instance, Launch, RustText
from oxide_analyzers.model.dialect import Meaning
from oxide_analyzers.model.kernels import Kernel, attributes_of
from oxide_analyzers.model.names import Resolver
from oxide_analyzers.model.program import Crate, Item, Program
from oxide_analyzers.syntax import conditions
from oxide_analyzers.syntax.conditions import Condition
from oxide_analyzers.syntax.parse import RefusedError, parse
from oxide_analyzers.text import Derived, Piece
from oxide_lsp.compile.embedded.source import SUPPORT_CRATE
from oxide_lsp.compile.result import Request

MAX_INSTANCES = 64
KERNEL_PREFIX = "/*prefix*/"
"""Where the view puts what the real `#[kernel]` adds to a function's name."""


@dataclass(frozen=True, eq=False)
class Unit:
    item: Item
    """A kernel, a `#[device]` function, or a function of ours that makes an instance."""
    kernel: Kernel | None = None
    host: Item | None = None
    """For an instance: the item that its maker stands beside. That has its launch, or is the kernel."""
    entry: str = ""
    number: int = 0

    @property
    def condition(self) -> Condition:
        """When it is compiled, as far as its own crate decides that."""
        if self.kernel is None or self.kernel.crate is not self.item.scope.crate:
            return self.item.condition
        return conditions.both(self.item.condition, self.kernel.condition)


def units_of(request: Request, crate: Crate) -> list[Unit]:
    analysis = request.analysis
    kernels = {kernel.item: kernel for kernel in analysis.kernels}
    resolver = Resolver(analysis.program)
    units = []
    for item in () if request.project.origin(crate).is_only_for_launches else crate.functions:
        if item in kernels or (b"device" in item.text and Meaning.DEVICE in attributes_of(item, resolver)):
            units.append(Unit(item, kernels.get(item)))
    units += [unit for unit in _instances(request) if unit.item.scope.crate is crate]
    if request.only is None:
        return units
    return [unit for unit in units if unit.kernel is not None and request.asks_for(unit.kernel)]


def entry_name(*words: str) -> str:
    """A name that PTX allows."""
    return re.sub(r"\W", lambda match: f"_{ord(match[0]):x}", "_".join(words), flags=re.ASCII)


def instance_name(kernel: Kernel, generics: tuple[str, ...]) -> str:
    """Such as `scale_f32`."""
    unsigned = (re.sub(r"-(?!>)", "minus ", text) for text in generics)
    words = (word for text in unsigned for word in re.findall(r"[^\W_]\w*(?!\w|::)", text))
    return entry_name(kernel.name, *words)


def entry_names(kernel: Kernel, launches: Sequence[Launch]) -> dict[Launch, str]:
    """The entry of each launch that shows its instance. Launches with different closures get numbers."""
    name_counts = Counter[str]()
    by_identity: dict[object, str] = {}
    names = {}
    for launch in launches:
        if launch.instance is None:
            continue
        identity = _identity(launch.instance)
        if identity not in by_identity:
            name = instance_name(kernel, launch.instance.generics)
            name_counts[name] += 1
            by_identity[identity] = name if name_counts[name] == 1 else f"{name}_{name_counts[name]}"
        names[launch] = by_identity[identity]
    return names


def _instances(request: Request) -> Iterator[Unit]:
    number = 0
    for kernel in request.analysis.kernels:
        if not kernel.is_generic or kernel.is_switched_off:
            continue
        for entry, (instance, host) in _distinct_instances(request, kernel).items():
            number += 1
            if maker := _maker(request.analysis.program, kernel, instance, host, number):
                yield Unit(maker, kernel, host.owner or host, entry, number)


def _distinct_instances(request: Request, kernel: Kernel) -> dict[str, tuple[Instance, Item]]:
    """By entry. Each with a function that launches it, or with the kernel if the user has asked for it."""
    launches = [] if kernel.instantiations else request.analysis.launches.get(kernel.key, [])
    distinct: dict[str, tuple[Instance, Item]] = {}
    for launch, entry in entry_names(kernel, launches).items():
        if launch.instance is not None and len(distinct) < MAX_INSTANCES:
            distinct.setdefault(entry, (launch.instance, request.analysis.program.items[launch.site.anchor]))
    listed = {instance_name(kernel, (written,)) for written in kernel.instantiations}
    for key, generics in request.instances:
        entry = instance_name(kernel, generics)
        if key == kernel.key and entry not in listed:
            distinct.setdefault(entry, (Instance(generics, (), ()), kernel.item))
    return distinct


def _identity(instance: Instance) -> object:
    if not instance.typed_arguments:
        return instance.generics
    spellings = [instance.statements, *(spelling for _, spelling in instance.typed_arguments)]
    return instance.generics, tuple("".join(text for text, _ in spelling) for spelling in spellings)


def _path_from(program: Program, user: Crate, kernel: Kernel) -> str | None:
    """How code in a crate names a kernel's function; None if it cannot."""
    crate_names = {"crate": user, **program.externs(user)}
    root = next((name for name, crate in crate_names.items() if crate is kernel.crate), None)
    if root is None:
        return None
    modules = []
    module = kernel.item.scope.item
    while module is not None:
        modules.append(f"r#{module.name}")
        module = module.scope.item
    return "::".join([root, *reversed(modules), KERNEL_PREFIX + kernel.name])


def _maker(program: Program, kernel: Kernel, instance: Instance, host: Item, number: int) -> Item | None:
    """A function, in the host's module, from which rustc infers the instance. It is never run."""
    callee = _path_from(program, host.scope.crate, kernel)
    if callee is None:
        return None

    def ours(text: str) -> list[Piece]:
        return [(text.encode(), None)]

    def users(spelling: RustText) -> list[Piece]:
        return [(text.encode(), site and program.span(site)) for text, site in spelling]

    support = SUPPORT_CRATE
    slots = range(len(kernel.parameters))
    arguments = ", ".join(f"__slot{slot}.tie({support}::parameter::<_, {slot}>(__table))" for slot in slots)
    pieces = ours(f'#[unsafe(export_name = "{support}_maker_{number}")]\n')
    pieces += ours(f"unsafe fn {support}_maker_{number}(__table: *const *const u8) {{\nuse {support}::any as __any;\n")
    pieces += users(instance.statements)
    pieces += ours("".join(f"let __slot{slot} = {support}::Slot::NEW;\n" for slot in slots))
    pieces += ours(f"let __run = move |__table| {{ {callee}::<{', '.join(instance.generics)}>({arguments}); }};\n")
    for slot, spelling in instance.typed_arguments:
        pieces += [*ours(f"__slot{slot}.tie(\n"), *users(spelling), *ours(");\n")]
    pieces += ours(f"{support}::instance::<{number}, _>(__run, __table)\n}}\n")
    source = Derived.of(f"{host.source.path}-instance-{number}", pieces, kernel.name_span)
    try:
        items = parse(source).declarations.items
    except RefusedError:
        return None
    if not items:
        return None
    return Item(items[0], source, host.scope, f"{kernel.key}/{number}", condition=host.condition, beside=host)
