"""What a kernel's source says of the shapes of its buffers, which its PTX does not."""

from collections import Counter, defaultdict

from oxide_analyzers.flow import layouts
from oxide_analyzers.flow.terms import Term
from oxide_analyzers.flow.trace import Trace
from oxide_analyzers.flow.values import BufferKind
from oxide_lsp.launch.sizes import LaunchSizes


def indexed_strides(trace: Trace) -> list[tuple[str, Term]]:
    """A buffer's name and the stride, for each access of the form `buffer[row * stride + column]`."""
    finder = layouts.LayoutFinder(trace)
    strides = []
    for access in trace.accesses:
        if layout := finder.layout_of(access):
            strides.append((access.pointer.buffer.name, layout.stride))
    return strides


def row_strides(trace: Trace, sizes: LaunchSizes) -> dict[str, int]:
    """The row width of each buffer that is accessed by rows. A width in its type wins over its indexing."""
    strides = dict(indexed_strides(trace))
    for buffer in trace.buffers:
        if buffer.width is not None:
            strides[buffer.name] = buffer.width
    return {name: width for name, stride in strides.items() if (width := sizes.evaluate(stride))}


def with_twins_alike(trace: Trace, sizes: LaunchSizes) -> LaunchSizes:
    """A buffer of open length gets that of a longer one which is accessed at the same index."""
    names_by_index: dict[Term, set[str]] = defaultdict(set)
    for access in trace.accesses:
        if access.buffer in trace.buffers and access.pointer.offset.value is None:
            names_by_index[access.pointer.offset].add(access.buffer.name)
    lengths: dict[str, int] = {}
    for names in names_by_index.values():
        longest = max(sizes.numbers.get(name, 0) for name in names)
        for name in sorted(names - sizes.numbers.keys()):
            if longest > lengths.get(name, sizes.length):
                lengths[name] = longest
    return sizes.with_numbers(lengths)


def shared_lengths(trace: Trace) -> dict[str, int]:
    """The elements in each shared array. Arrays that share a name are left out, as PTX could not tell them apart."""
    buffers = {access.pointer.buffer for access in trace.accesses}
    shared_arrays = [buffer for buffer in buffers if buffer.kind is BufferKind.SHARED]
    arrays_named = Counter(array.name for array in shared_arrays)
    lengths = {}
    for array in shared_arrays:
        if arrays_named[array.name] == 1 and array.length and array.length.value:
            lengths[array.name] = int(array.length.value)
    return lengths
