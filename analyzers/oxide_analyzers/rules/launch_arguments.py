from collections.abc import Iterator, Sequence

from oxide_analyzers.flow import declared, library
from oxide_analyzers.flow.terms import Op
from oxide_analyzers.flow.trace import LENGTH, POINTER, Argument, Launch, LaunchStyle
from oxide_analyzers.flow.values import Buffer, BufferKind, Function, Pointer, Record
from oxide_analyzers.model import grid_constants
from oxide_analyzers.model.dialect import Generation, SourceDetail
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.base import Finding, RuleContext, error, rule, warning
from oxide_analyzers.syntax import nodes

Slot = tuple[str, str, Buffer | None]
"""The parameter that a value belongs to, its type, and the buffer that it describes."""


@rule("launch-arguments", needs=SourceDetail.SKETCH)
def launch_arguments(subject: RuleContext) -> Iterator[Finding]:
    """The arguments of a launch macro, or of a launch by name, do not fit the kernel's parameters.

    `cuda_launch!` checks neither their number, their order nor their types, and the kernel reads
    whatever bytes it is given. A slice is two values, a pointer and a length. Types are compared
    where the source states them. Pass a buffer that the kernel writes with `slice_mut`, and a
    `#[grid_constant]` parameter as its value.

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
    for launch in subject.launches:
        if launch.style is LaunchStyle.NAMED and (wanted := _parameter_slots(subject, are_whole=True)) is not None:
            yield from _compared(subject, launch, launch.values, wanted)
        is_plain = not any(isinstance(argument.value, Function | Record) for argument in launch.arguments or ())
        wanted = _parameter_slots(subject) if launch.style is LaunchStyle.MACRO and is_plain else None
        if launch.arguments is not None and wanted is not None:
            yield from _compared(subject, launch, launch.arguments, wanted)


def _parameter_slots(subject: RuleContext, are_whole: bool = False) -> list[Slot] | None:
    """The kernel's PTX parameters, if all of them are plain. With `are_whole`, a struct is one, of no known type."""
    slots: list[Slot] = []
    kernel = subject.kernel
    for name, node, value in zip(kernel.parameter_names, kernel.parameters, subject.trace.parameters, strict=False):
        written = nodes.text(nodes.field(node, "type"))
        if (by_value := grid_constants.passed_type(node)) is not None:
            slots.append((name, declared.primitive(by_value) or "", None))
        elif isinstance(value, Pointer) and value.buffer.space != declared.UNKNOWN_SPACE:
            buffer = value.buffer
            is_fat = buffer.length is not None and buffer.length.op is Op.LENGTH
            has_width = buffer.width is not None and buffer.width.op is Op.PARAMETER
            if has_width and len(subject.generations) > 1:
                return None
            kinds = [
                POINTER,
                *["usize"] * is_fat,
                *["u32"] * (has_width and subject.generations[0] is Generation.LATEST),
            ]
            slots += [(name, kind, buffer) for kind in kinds]
        elif written in declared.PRIMITIVES:
            slots.append((name, written, None))
        elif are_whole and "str" not in written and not (isinstance(value, Record) and not value.fields):
            slots.append((name, "", None))
        else:
            return None
    return slots


def _class(kind: str) -> tuple[bool, int | None]:
    """What the bytes of a value are taken for."""
    return kind[0] == "f", library.size_of("u64" if kind in (POINTER, LENGTH) else kind)


def _is_wider(kind: str | None, expected: str) -> bool:
    """The driver reads the first bytes of an integer, which are its low ones."""
    (is_float, size), (wants_float, wanted) = _class(kind or expected), _class(expected)
    return not (is_float or wants_float) and (size or 0) > (wanted or 0)


def _compared(
    subject: RuleContext, launch: Launch, arguments: Sequence[Argument], wanted: list[Slot]
) -> Iterator[Finding]:
    given = [(a, kind) for a in arguments for kind in ((POINTER, "usize") if a.wrapper else (a.type,))]
    if len(given) != len(wanted):
        takes = ", ".join(f"`{name}`" for name in subject.kernel.parameter_names)
        message = (
            f"these are {wording.count(len(given), 'value')}, but `{subject.name}` takes {len(wanted)}: {takes}"
        ) + ", where a slice is two" * (len(wanted) > len(subject.kernel.parameters))
        yield error(launch.arguments_site or launch.site, message, subject.kernel_note)
        return
    for (argument, kind), (name, expected, buffer) in zip(given, wanted, strict=True):
        is_misplaced = argument.wrapper and buffer and (kind == POINTER) != (expected == POINTER)
        is_misplaced = is_misplaced or (buffer and (kind, expected) in ((POINTER, "usize"), (LENGTH, POINTER)))
        if is_misplaced or (kind and expected and _class(kind) != _class(expected)):
            has = (
                "a slice"
                if argument.wrapper
                else {POINTER: "a pointer", LENGTH: "a `usize`"}.get(kind or "", f"a `{kind}`")
            )
            needs = f"a `{expected}`" if buffer is None else "a pointer" if buffer.length is None else "a slice"
            needs += ", whose length goes here" * (bool(buffer) and expected != POINTER and not argument.wrapper)
            message = f"this is {has}, but `{name}` of `{subject.name}` is {needs}"
            if launch.style is LaunchStyle.NAMED and buffer is None and kind != POINTER and _is_wider(kind, expected):
                yield warning(argument.site, f"{message}; that is right only if it fits", subject.kernel_note)
                continue
            yield error(argument.site, message, subject.kernel_note)
            return
        if buffer is not None and kind == POINTER:
            yield from _buffer(subject, argument, buffer)


def _buffer(subject: RuleContext, argument: Argument, buffer: Buffer) -> Iterator[Finding]:
    held = argument.value.buffer.element if isinstance(argument.value, Pointer) else None
    note = (buffer.site, "the parameter")
    if held and buffer.element and _class(held) != _class(buffer.element):
        message = f"this buffer holds `{held}`, but `{buffer.name}` reads it as `{buffer.element}`"
        yield warning(argument.site, f"{message}; that is right only if its bytes are meant so", note)
    elif argument.wrapper == "slice" and buffer.kind in (BufferKind.DISJOINT, BufferKind.MUTABLE):
        yield warning(argument.site, f"`{subject.name}` may write `{buffer.name}`; pass it with `slice_mut`", note)
