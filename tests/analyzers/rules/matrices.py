"""Kernels that write a matrix, for the tests of the `stride-` rules."""

from tests.markup import kernel, launch


def fill(stride, function="thread::index_2d"):
    """A statement that writes `out` through the API's 2-D index."""
    return f"if let Some(at) = {function}({stride}) {{ if let Some(cell) = out.get_mut(at) {{ *cell = 1.0; }} }}"


def matrix(guard, index="row * w + col"):
    """A kernel that works out its own index."""
    position = "let (row, col) = (thread::index_2d_row(), thread::index_2d_col());"
    body = f"{position} if {guard} && {index} < out.len() {{ *out.get_unchecked_mut({index}) = 1.0; }}"
    return kernel(body, "w: usize, h: usize, mut out: DisjointSlice<f32>")


def launch_for_matrix(blocks, width, height, length=None):
    """In blocks of 16×16."""
    arguments = f"{width}, {height}, &mut out"
    return launch((*blocks, 1), (16, 16, 1), arguments, length=length or f"{width} * {height}")
