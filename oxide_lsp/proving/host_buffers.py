"""What a launch shows of the buffers behind a kernel's pointers: how long they are, and which are one and the same."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.terms import Op, Term
from oxide_analyzers.flow.trace import AliasedParameters, Launch, Trace
from oxide_analyzers.flow.values import Buffer, BufferKind, Pointer
from oxide_analyzers.model import primitives
from oxide_analyzers.prover.problem import (
    NO_PARAMETER,
    KernelInput,
    KernelInterface,
    PointerInput,
    ScalarInput,
    ScalarKind,
)
from oxide_lsp.proving.kernel_inputs import length_name


def _passed_pointers(trace: Trace, launch: Launch) -> Iterator[tuple[str, Pointer]]:
    for parameter, argument in trace.pair_with_arguments(launch):
        passed = argument.value
        if isinstance(parameter, Pointer) and isinstance(passed, Pointer) and passed.buffer.kind is BufferKind.DEVICE:
            yield parameter.buffer.name, passed


def lengths_behind_pointers(trace: Trace, interface: KernelInterface, launch: Launch) -> dict[str, Term]:
    """For each raw pointer to the start of a buffer, how many of the kernel's elements that has room for."""
    inputs = {kernel_input.name: kernel_input for kernel_input in interface.inputs or ()}
    lengths = {}
    for name, passed in _passed_pointers(trace, launch):
        pointer = inputs.get(name)
        host_size = primitives.size_of(passed.buffer.element)
        if not isinstance(pointer, PointerInput) or pointer.length or host_size is None:
            continue
        if passed.buffer.length is None or passed.offset is not terms.ZERO or pointer.element_size == 0:
            continue
        if host_size % pointer.element_size == 0:
            lengths[name] = passed.buffer.length * (host_size // pointer.element_size)
        else:
            lengths[name] = terms.binary(Op.DIV, passed.buffer.length * host_size, terms.const(pointer.element_size))
    return lengths


def aliases(trace: Trace, launch: Launch) -> list[AliasedParameters]:
    """Only those of which the kernel may write one, since reads do not race."""
    aliased = trace.aliased_parameters(launch)
    return [alias for alias in aliased if _may_be_written(alias.first) or _may_be_written(alias.second)]


def _may_be_written(buffer: Buffer) -> bool:
    """A `&[T]` of anything but numbers may hold atomics or cells."""
    return buffer.kind is not BufferKind.INPUT or buffer.element is None


def with_buffers(
    interface: KernelInterface, sized_pointers: Collection[str], aliased: Collection[AliasedParameters]
) -> KernelInterface:
    """Each of these raw pointers gets a length, as a slice has. Pointers to one range become one buffer."""
    if interface.inputs is None:
        return interface
    same_as: dict[str, str] = {}
    for alias in aliased:
        if alias.is_same_range:
            same_as.setdefault(alias.second.name, alias.first.name)
    inputs: list[KernelInput] = []
    for kernel_input in interface.inputs:
        inputs += _with_buffer(kernel_input, sized_pointers, same_as)
    return replace(interface, inputs=tuple(inputs))


def _with_buffer(
    kernel_input: KernelInput, sized_pointers: Collection[str], same_as: Mapping[str, str]
) -> Iterator[KernelInput]:
    if not isinstance(kernel_input, PointerInput):
        yield kernel_input
        return
    pointer = replace(kernel_input, same_as=same_as.get(kernel_input.name))
    if pointer.name in sized_pointers:
        pointer = replace(pointer, length=length_name(pointer.name))
        yield ScalarInput(length_name(pointer.name), NO_PARAMETER, 0, 8, ScalarKind.SLICE_LENGTH)
    yield pointer
