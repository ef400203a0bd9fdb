"""Combine a compiled kernel, what the user has chosen, and default sizes for the rest, into a prepared launch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.ptx.datatypes import Array
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_lsp.compile.result import Element, Entry, Field, Kind, Part
from oxide_lsp.errors import ToolError
from oxide_lsp.launch import arguments, arrays, constants, packing, tensor_maps
from oxide_lsp.launch.assumptions import AssumedArgument, AssumedGeometry, AssumedSharedMemory, LaunchAssumption
from oxide_lsp.launch.prepared import LaunchDescription, PreparedLaunch, constant_parts_of, parts_of
from oxide_lsp.launch.sizes import USUAL_PATTERN, LaunchSizes
from oxide_lsp.launch.tensor_maps import TensorArgument

# What every GPU gives a block without being asked for more.
_DEFAULT_SHARED_BYTES = 48 * 1024
# The row width of a 2-D slice `x` is given as the argument `x.row_width()`.
_ROW_WIDTH = ".row_width()"
_U32 = Element(4, (Field("", "u32"),))


@dataclass(frozen=True, slots=True)
class LaunchOptions:
    """What the user has chosen. Whatever is left out gets a default."""

    grid: Dim3 | None = None
    block: Dim3 | None = None
    shared_bytes: int | None = None
    arguments: Mapping[str, Any] = field(default_factory=dict)
    """As text, or as values from JSON or TOML."""
    folder: Path = Path()
    """Where the paths of `@file.npy` arguments start from."""
    is_untyped: bool = False
    """The structs and typedefs of a C++ kernel are given as bytes."""
    fills_buffers: bool = True
    """Otherwise long patterns are left `arrays.unfilled`. Such a launch can be estimated, and not run."""
    values: Mapping[str, Array] = field(default_factory=dict)
    """Arguments that a program holds, which need no parsing. Each has the dtype of its part."""


@dataclass(frozen=True, slots=True)
class LaunchPlan:
    """A launch whose sizes are still open. The user's arguments are parsed, so that many sizes can be tried."""

    entry: Entry
    options: LaunchOptions
    parts: dict[str, Part]
    """Those that need a value, by name."""
    given_texts: dict[str, str]
    given_values: dict[str, Array]
    is_cooperative: bool
    constants: dict[str, Part] = field(default_factory=dict)
    """What can be set in constant memory, by name."""
    tensors: dict[str, TensorArgument] = field(default_factory=dict)
    """The parameters that are tensor maps. They are not among the parts, since nothing is left open in them."""

    @property
    def given_sizes(self) -> dict[str, Array]:
        """The user's buffers, integers and row widths, which tell how large the problem is."""
        sizes = {}
        for name, part in self.parts.items():
            if name in self.given_values and (part.is_buffer or _is_integer(part)):
                sizes[name] = self.given_values[name]
        for name, value in self.given_values.items():
            if name.endswith(_ROW_WIDTH):
                sizes[name] = value
        return sizes

    def numbers(self, sizes: LaunchSizes) -> dict[str, int]:
        """The integers, lengths and row widths of a launch with these sizes, named as `n` and `x.len()` are in Rust."""
        numbers = {}
        for name, part in self.parts.items():
            if part.is_buffer:
                numbers[f"{name}.len()"] = _default_length(part, sizes)
            elif _is_integer(part):
                numbers[name] = _default_integer(part, sizes)
            if part.kind is Kind.MATRIX:
                numbers[name + _ROW_WIDTH] = sizes.numbers.get(name + _ROW_WIDTH, sizes.side)
        return numbers

    def launch(self, sizes: LaunchSizes, strides: Mapping[str, int]) -> PreparedLaunch:
        """Fills in the defaults. `strides` has the row widths that the kernel's indexing implies."""
        default_texts = {}
        values = {}
        for name, part in self.parts.items():
            if name in self.given_values:
                values[name] = self.given_values[name]
            else:
                default_texts[name] = _default_text(part, sizes)
                values[name] = _parse(part, default_texts[name], self.options)

        for name, part in self.constants.items():
            if name in self.given_values:
                values[name] = self.given_values[name]
            elif constants.starts_as_zero(self.entry, part):
                default_texts[name] = constants.zero_text(part)
                values[name] = _parse(part, default_texts[name], self.options)

        for name, tensor in self.tensors.items():
            values[name] = tensor.value
            default_texts |= {guessed: tensor.texts[guessed] for guessed in tensor.defaults}

        row_widths = self._row_widths(values, sizes, strides)
        for name, part in self.parts.items():
            if part.kind is Kind.MATRIX and name + _ROW_WIDTH not in self.given_values:
                default_texts[name + _ROW_WIDTH] = str(row_widths[name])

        texts = self.given_texts | default_texts
        in_signature_order = {name: texts[name] for name in self.parts}
        for tensor in self.tensors.values():
            in_signature_order |= tensor.texts
        shared_bytes = self._shared_bytes(sizes)
        description = LaunchDescription(
            signature=tensor_maps.with_buffers(self.entry.signature, self.tensors),
            grid=sizes.grid,
            block=sizes.block,
            shared_bytes=shared_bytes,
            arguments=in_signature_order | texts,
            row_widths=row_widths,
            compiler=self.entry.compiler,
            origins=self.entry.origins,
            assumptions=self._assumptions(sizes, shared_bytes, default_texts),
            is_cooperative=self.is_cooperative,
            is_untyped=self.options.is_untyped,
            tensor_maps={name: tensor.tensor_map for name, tensor in self.tensors.items()},
        )
        return PreparedLaunch(description, self.entry.ptx, values)

    def _row_widths(
        self, values: Mapping[str, Array], sizes: LaunchSizes, strides: Mapping[str, int]
    ) -> dict[str, int]:
        """A width that the user gave wins over the shape of a buffer, and that over the kernel's indexing."""
        widths = {name: stride for name, stride in strides.items() if name in self.parts}
        for name, part in self.parts.items():
            if part.kind is Kind.MATRIX:
                widths.setdefault(name, sizes.side)
        for name, value in values.items():
            if value.ndim > 1:
                widths[name] = value.shape[-1]
        for name, value in self.given_values.items():
            if name.endswith(_ROW_WIDTH):
                widths[name.removesuffix(_ROW_WIDTH)] = int(value)
        return widths

    def _shared_bytes(self, sizes: LaunchSizes) -> int:
        if self.options.shared_bytes is not None:
            return self.options.shared_bytes
        if sizes.shared_bytes is not None:
            return sizes.shared_bytes
        if not _has_dynamic_shared_memory(self.entry):
            return 0
        static_bytes = self.entry.resources.shared_bytes if self.entry.resources else 0
        return max(0, _DEFAULT_SHARED_BYTES - static_bytes)

    def _assumptions(
        self, sizes: LaunchSizes, shared_bytes: int, default_texts: Mapping[str, str]
    ) -> tuple[LaunchAssumption, ...]:
        assumptions: list[LaunchAssumption] = []
        if self.options.grid is None or self.options.block is None:
            assumptions.append(AssumedGeometry(sizes.source))
        if self.options.shared_bytes is None and shared_bytes > 0:
            assumptions.append(AssumedSharedMemory(shared_bytes))
        assumptions += [AssumedArgument(name, text) for name, text in default_texts.items()]
        return tuple(assumptions)


def of(entry: Entry, options: LaunchOptions, is_cooperative: bool) -> LaunchPlan:
    """Parses the user's arguments for a kernel, and refuses those that it has no parameter for."""
    texts = arguments.flatten(options.arguments)
    tensors = _tensors(entry, texts, options)
    texts = {name: text for name, text in texts.items() if _parameter_of(name) not in tensors}
    held_values = {name: value for name, value in options.values.items() if name not in tensors}
    all_parts = {part.name: part for part in parts_of(entry.signature) if _parameter_of(part.name) not in tensors}
    all_constants = {part.name: part for part in constant_parts_of(entry.signature)}
    settable = all_parts | all_constants | _row_width_parts(all_parts)
    for name in texts:
        if name not in settable:
            known = ", ".join([*all_parts, *tensors, *all_constants]) or "none"
            raise ToolError(f"`{entry.signature.entry}` has no parameter `{name}`; it has: {known}")

    texts = _implied_variants(settable, texts) | texts
    values = {name: _parse(settable[name], text, options) for name, text in texts.items()}
    values |= held_values
    texts |= {name: arguments.describe(settable[name], value) for name, value in held_values.items()}
    parts = _parts_in_chosen_variants(all_parts, texts)
    constant_parts = _parts_in_chosen_variants(all_constants, texts)
    for name in texts:
        if settable[name].within and name not in parts | constant_parts:
            raise ToolError(f"`{name}` is in another variant than the one that was chosen; leave one of them out")
    return LaunchPlan(entry, options, parts, texts, values, is_cooperative, constant_parts, tensors)


def _parameter_of(argument_name: str) -> str:
    return argument_name.partition(".")[0]


def _tensors(entry: Entry, texts: Mapping[str, str], options: LaunchOptions) -> dict[str, TensorArgument]:
    tensors = {}
    for parameter in tensor_maps.parameters_among(entry.signature, texts):
        name = parameter.name
        own_texts = {key: text for key, text in texts.items() if _parameter_of(key) == name}
        parse_buffer = partial(_parse, options=options)
        tensors[name] = tensor_maps.parse(
            entry, name, own_texts, options.folder, parse_buffer, options.values.get(name)
        )
    return tensors


def _parse(part: Part, text: str, options: LaunchOptions) -> Array:
    parse = arguments.parse if options.fills_buffers else arguments.parse_unfilled
    return parse(part, text, options.folder)


def _row_width_parts(parts: Mapping[str, Part]) -> dict[str, Part]:
    names = [name + _ROW_WIDTH for name, part in parts.items() if part.kind is Kind.MATRIX]
    return {name: Part(name, Kind.SCALAR, _U32) for name in names}


def _implied_variants(parts: Mapping[str, Part], texts: Mapping[str, str]) -> dict[str, str]:
    """Giving a value to a field of an enum's variant chooses that variant."""
    variants: dict[str, str] = {}
    for name in texts:
        variants.update(parts[name].within)
    return variants


def _parts_in_chosen_variants(parts: Mapping[str, Part], texts: Mapping[str, str]) -> dict[str, Part]:
    chosen = {name: texts.get(name, _first_variant(part)).strip() for name, part in parts.items() if part.variants}
    kept = {}
    for name, part in parts.items():
        if all(chosen[enum] == variant for enum, variant in part.within):
            kept[name] = part
    return kept


def _has_dynamic_shared_memory(entry: Entry) -> bool:
    """PTX declares it as a shared array with no length."""
    variables = packing.module_of(entry.ptx).all_variables
    return any(variable.space is StateSpace.SHARED and variable.count == 0 for variable in variables)


# Default values


def _default_text(part: Part, sizes: LaunchSizes) -> str:
    """As a user would write it, so that the result can show it and a saved run can keep it."""
    if part.variants:
        return _first_variant(part)
    if part.kind is not Kind.SCALAR:
        return f"{_default_pattern(part, sizes)}:{_default_length(part, sizes)}"
    if _is_integer(part):
        return str(_default_integer(part, sizes))
    if arrays.dtype(part.element).kind == "f":
        return "2.0"
    return "true" if sizes.numbers.get(part.name, 1) else "false"


def _default_pattern(buffer: Part, sizes: LaunchSizes) -> str:
    if buffer.is_output:
        return "zeros"
    return sizes.integer_pattern if holds_integers(buffer) else USUAL_PATTERN


def holds_integers(part: Part) -> bool:
    return part.element.fields[0].type.startswith(("u", "i"))


def _first_variant(enum: Part) -> str:
    name, _ = enum.variants[0]
    return name


def _is_integer(part: Part) -> bool:
    return part.kind is Kind.SCALAR and not part.variants and arrays.dtype(part.element).kind in "iu"


def _default_length(part: Part, sizes: LaunchSizes) -> int:
    return part.count or sizes.numbers.get(part.name, sizes.length)


def _default_integer(part: Part, sizes: LaunchSizes) -> int:
    limits = np.iinfo(arrays.dtype(part.element))
    wanted = sizes.numbers.get(part.name, sizes.side)
    return int(max(limits.min, min(wanted, limits.max)))
