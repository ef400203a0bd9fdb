from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tree_sitter import Node

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.terms import Op, Term
from oxide_analyzers.flow.trace import Argument, Launch, LaunchStyle, SlicePart, SliceWrapper
from oxide_analyzers.flow.values import Buffer, BufferKind, FunctionValue, Pointer, Record, Value, parts_of
from oxide_analyzers.model import grid_constants, primitives
from oxide_analyzers.model.dialect import Generation, IndexSpace, Meaning, SourceDetail
from oxide_analyzers.model.program import Item
from oxide_analyzers.rules.context import RuleContext
from oxide_analyzers.rules.findings import Finding, error, warning
from oxide_analyzers.rules.rule import rule
from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.nodes import FLOAT_TYPES

ValueType = str | SlicePart
"""The name of a primitive type, or what a value is of a slice."""

_POINTER_BYTES = 8


class _ExpectedValue(NamedTuple):
    """One parameter of the kernel's PTX. A slice has two."""

    parameter_name: str
    type: ValueType | None
    buffer: Buffer | None = None
    """The one that it describes."""
    is_address: bool = False
    """It is a reference to one value."""
    may_be_several: bool = False
    """It is a struct, which v0.1 takes field by field."""


class _PassedValue(NamedTuple):
    argument: Argument
    type: ValueType | None


class _Representation(NamedTuple):
    """What the bytes of a value are taken for."""

    is_float: bool
    size: int | None


@rule("launch-arguments", needs=SourceDetail.SKETCH)
def launch_arguments(context: RuleContext) -> Iterator[Finding]:
    """The arguments of a launch macro, or of a launch by name, do not fit the kernel's parameters.

    `cuda_launch!` checks neither their number, their order nor their types, and the kernel reads
    whatever bytes it is given. A slice is two values, a pointer and a length. Types are compared
    where the source states them. Pass a buffer that the kernel writes with `slice_mut`, and a
    `#[grid_constant]` parameter as its value. `&x` passes an address on the host, by any kind of
    launch, and a GPU can read there only on a system with HMM.

    ```rust bad
    use cuda_core::*;
    use cuda_device::*;
    use cuda_host::cuda_launch;

    #[cuda_module]
    mod kernels {
        use super::*;

        #[kernel]
        pub fn fill(value: f32, mut out: DisjointSlice<f32>) {
            if let Some(cell) = out.get_mut(thread::index_1d()) {
                *cell = value;
            }
        }
    }

    fn run(module: &kernels::LoadedModule, stream: &CudaStream) {
        let mut out = DeviceBuffer::<f32>::zeroed(stream, 1024).unwrap();
        let config = LaunchConfig { grid_dim: (4, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
        unsafe {
            cuda_launch! {
                kernel: kernels::fill, stream: stream, module: module, config: config,
                args: [slice_mut(out), 1.5f32]
            }
        }.unwrap();
    }
    ```

    ```rust good
    use cuda_core::*;
    use cuda_device::*;
    use cuda_host::cuda_launch;

    #[cuda_module]
    mod kernels {
        use super::*;

        #[kernel]
        pub fn fill(value: f32, mut out: DisjointSlice<f32>) {
            if let Some(cell) = out.get_mut(thread::index_1d()) {
                *cell = value;
            }
        }
    }

    fn run(module: &kernels::LoadedModule, stream: &CudaStream) {
        let mut out = DeviceBuffer::<f32>::zeroed(stream, 1024).unwrap();
        let config = LaunchConfig { grid_dim: (4, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
        unsafe {
            cuda_launch! {
                kernel: kernels::fill, stream: stream, module: module, config: config,
                args: [1.5f32, slice_mut(out)]
            }
        }.unwrap();
    }
    ```
    """
    for launch in context.launches:
        if launch.style is LaunchStyle.BY_NAME:
            yield from _compare(context, launch, launch.raw_arguments)
        elif launch.style is LaunchStyle.MACRO and launch.arguments is not None and _are_plain(launch.arguments):
            yield from _compare(context, launch, launch.arguments)
        elif launch.style in (LaunchStyle.METHOD, LaunchStyle.PREPARED):  # rustc has compared the types
            for parameter, argument in zip(context.kernel.parameters, launch.arguments or (), strict=False):
                if _is_thin_reference(parameter) and _borrows_host_value(context, argument):
                    yield _host_address(context, argument)


def _are_plain(arguments: Sequence[Argument]) -> bool:
    """The macro may pass a closure as several values."""
    return not any(isinstance(argument.value, FunctionValue) for argument in arguments)


def _compare(context: RuleContext, launch: Launch, arguments: Sequence[Argument]) -> Iterator[Finding]:
    """It stops at the first error, since the values after that are likely out of step."""
    expected_values = _expected_values(context, launch.style)
    if expected_values is None:
        return
    passed_values = [value for argument in arguments for value in _passed_values(argument)]
    if len(passed_values) > len(expected_values) and any(expected.may_be_several for expected in expected_values):
        return
    if len(passed_values) != len(expected_values):
        yield _wrong_count(context, launch, len(passed_values), len(expected_values))
        return

    for passed, expected in zip(passed_values, expected_values, strict=True):
        if launch.style is LaunchStyle.MACRO and _borrows_host_value(context, passed.argument):
            yield _misplaced_borrow(context, passed.argument, expected)
            continue
        if _fits(passed, expected):
            if expected.buffer is not None and passed.type is SlicePart.POINTER:
                yield from _check_buffer(context, passed.argument, expected.buffer)
            continue
        message = f"this is {_describe_passed(passed, expected)}, "
        message += f"but `{expected.parameter_name}` of `{context.name}` is {_describe_expected(expected)}"
        if launch.style is LaunchStyle.BY_NAME and _is_wider_integer(passed, expected):
            yield warning(passed.argument.site, f"{message}; that is right only if it fits", context.kernel_note)
        else:
            yield error(passed.argument.site, message, context.kernel_note)
            return


# What is expected, and what is passed


def _expected_values(context: RuleContext, style: LaunchStyle) -> list[_ExpectedValue] | None:
    """None if we cannot tell how some parameter is passed."""
    kernel = context.kernel
    expected = []
    for name, parameter, value in zip(
        kernel.parameter_names, kernel.parameters, context.trace.parameters, strict=False
    ):
        type_node = nodes.field(parameter, "type")
        if (by_value := grid_constants.passed_type(parameter)) is not None:
            expected.append(_ExpectedValue(name, primitives.scalar_type(by_value)))
        elif isinstance(value, Pointer) and value.buffer.index_space is not IndexSpace.UNKNOWN:
            types = _types_for_buffer(value.buffer, context.generations)
            if types is None:
                return None
            expected += [_ExpectedValue(name, value_type, value.buffer) for value_type in types]
        elif scalar := primitives.scalar_type(type_node):
            expected.append(_ExpectedValue(name, scalar))
        elif style is LaunchStyle.BY_NAME and _is_one_value(type_node, value):
            expected.append(_ExpectedValue(name, None))
        elif _is_thin_reference(parameter):
            expected.append(_ExpectedValue(name, None, is_address=True))
        elif isinstance(value, Record) and _has_contents(value):
            expected.append(_ExpectedValue(name, None, may_be_several=Generation.V0_1 in context.generations))
        else:
            return None
    return expected


def _types_for_buffer(buffer: Buffer, generations: tuple[Generation, ...]) -> list[ValueType] | None:
    types: list[ValueType] = [SlicePart.POINTER]
    if buffer.length is not None and buffer.length.op is Op.LENGTH:
        types.append("usize")
    has_runtime_width = buffer.width is not None and buffer.width.op is Op.PARAMETER
    if has_runtime_width:  # only the latest generation passes it with the slice
        if len(generations) > 1:
            return None
        if generations[0] is Generation.LATEST:
            types.append("u32")
    return types


def _is_one_value(type_node: Node, value: Value) -> bool:
    """A `&str` is two, and an empty struct is none."""
    is_empty = isinstance(value, Record) and not value.fields
    return not is_empty and "str" not in nodes.text(type_node)


def _has_contents(struct: Record) -> bool:
    """Whether it certainly takes some bytes. A field of a type that we do not know may take none."""
    if any(isinstance(part, Pointer) for part in parts_of(struct)):
        return True
    if not isinstance(struct.type, Item):
        return bool(struct.fields)
    primitive_types = (node for node in nodes.descendants(struct.type.node) if node.type == "primitive_type")
    return not all(map(_is_type_argument, primitive_types))


def _is_type_argument(written_type: Node) -> bool:
    return written_type.parent is not None and written_type.parent.type in ("type_arguments", "const_parameter")


def _is_thin_reference(parameter: Node) -> bool:
    """`&T` or `&mut T`, where that is one address."""
    written_type = nodes.field(parameter, "type")
    if written_type.type != "reference_type" or grid_constants.passed_type(parameter) is not None:
        return False
    referent = nodes.field(written_type, "type")
    if referent.type == "array_type":
        return referent.child_by_field_name("length") is not None
    return referent.type != "dynamic_type" and nodes.text(referent) != "str"


def _borrows_host_value(context: RuleContext, argument: Argument) -> bool:
    """`&x`, where `x` is seen to be made on the host. What is unknown may be in managed memory."""
    if argument.wrapper is not None or not context.program.text(argument.site).startswith("&"):
        return False
    value = argument.value
    if isinstance(value, Term):
        return not any(term.op is Op.UNKNOWN for term in terms.subterms(value))
    return isinstance(value, Record) and not isinstance(value.type, Meaning)


def _passed_values(argument: Argument) -> list[_PassedValue]:
    if argument.wrapper is None:
        return [_PassedValue(argument, argument.type)]
    return [_PassedValue(argument, SlicePart.POINTER), _PassedValue(argument, "usize")]


# Comparing one value


def _representation(value_type: ValueType) -> _Representation:
    if isinstance(value_type, SlicePart):
        return _Representation(is_float=False, size=_POINTER_BYTES)
    return _Representation(value_type in FLOAT_TYPES, primitives.size_of(value_type))


def _fits(passed: _PassedValue, expected: _ExpectedValue) -> bool:
    """A value whose type is not stated fits anything."""
    if passed.type is None or expected.type is None:
        return True
    if expected.buffer is not None and _is_other_part_of_slice(passed, expected):
        return False
    return _representation(passed.type) == _representation(expected.type)


def _is_other_part_of_slice(passed: _PassedValue, expected: _ExpectedValue) -> bool:
    """Whether a pointer and a length have changed places, which their sizes do not show."""
    wants_pointer = expected.type is SlicePart.POINTER
    if passed.type is SlicePart.POINTER:
        return not wants_pointer
    is_length = passed.type is SlicePart.LENGTH or passed.argument.wrapper is not None
    return is_length and wants_pointer


def _is_wider_integer(passed: _PassedValue, expected: _ExpectedValue) -> bool:
    """The driver reads the first bytes of an integer, which are its low ones."""
    if passed.type is None or passed.type is SlicePart.POINTER or expected.type is None or expected.buffer is not None:
        return False
    given = _representation(passed.type)
    wanted = _representation(expected.type)
    return not given.is_float and not wanted.is_float and (given.size or 0) > (wanted.size or 0)


def _check_buffer(context: RuleContext, argument: Argument, parameter: Buffer) -> Iterator[Finding]:
    note = (parameter.site, "the parameter")
    element = argument.value.buffer.element if isinstance(argument.value, Pointer) else None
    if element and parameter.element and _representation(element) != _representation(parameter.element):
        message = f"this buffer holds `{element}`, but `{parameter.name}` reads it as `{parameter.element}`"
        yield warning(argument.site, f"{message}; that is right only if its bytes are meant so", note)
    elif argument.wrapper is SliceWrapper.SLICE and parameter.kind in (BufferKind.DISJOINT, BufferKind.MUTABLE):
        yield warning(argument.site, f"`{context.name}` may write `{parameter.name}`; pass it with `slice_mut`", note)


# Messages


def _host_address(context: RuleContext, argument: Argument) -> Finding:
    message = f"{context.quote(argument.site)} is an address on the host, which a GPU can read only on a system with "
    message += "HMM; pass the value itself, or a device buffer"
    return warning(argument.site, message, context.kernel_note)


def _misplaced_borrow(context: RuleContext, argument: Argument, expected: _ExpectedValue) -> Finding:
    """The macro passes the address itself, whatever the kernel takes."""
    if expected.is_address or expected.type is SlicePart.POINTER:
        return _host_address(context, argument)
    message = f"this is an address on the host, but `{context.name}` takes `{expected.parameter_name}` by value; "
    message += "leave out the `&`"
    return error(argument.site, message, context.kernel_note)


def _wrong_count(context: RuleContext, launch: Launch, passed_count: int, expected_count: int) -> Finding:
    names = ", ".join(f"`{name}`" for name in context.kernel.parameter_names)
    passed = "this is 1 value" if passed_count == 1 else f"these are {passed_count} values"
    message = f"{passed}, but `{context.name}` takes {expected_count}: {names}"
    if expected_count > len(context.kernel.parameters):
        message += ", where a slice is two"
    return error(launch.arguments_site or launch.site, message, context.kernel_note)


def _describe_passed(passed: _PassedValue, expected: _ExpectedValue) -> str:
    if passed.argument.wrapper is not None:
        if expected.buffer is None:
            return "a slice"
        return "a slice's pointer" if passed.type is SlicePart.POINTER else "a slice's length"
    if passed.type is SlicePart.POINTER:
        return "a pointer"
    return "a `usize`" if passed.type is SlicePart.LENGTH else f"a `{passed.type}`"


def _describe_expected(expected: _ExpectedValue) -> str:
    if expected.buffer is None:
        return f"a `{expected.type}`"
    if expected.buffer.length is None:
        return "a pointer"
    return "a slice" if expected.type is SlicePart.POINTER else "a slice, whose length goes here"
