import pytest

from oxide_lsp.compile.result import Kind
from oxide_lsp.errors import ToolError
from oxide_lsp.launch import plan
from oxide_lsp.launch.assumptions import AssumedArgument, AssumedGeometry, AssumedSharedMemory, GeometrySource
from oxide_lsp.launch.plan import LaunchOptions
from tests.analyzers.emulator.kernels import kernel
from tests.launch.launches import entry, part, prepare, sizes

LIMIT = (
    part("limit", Kind.SCALAR, variants=(("None", 0), ("Some", 1))),
    part("limit.Some.0", Kind.SCALAR, within=(("limit", "Some"),)),
)


def test_what_is_left_out_gets_a_default_and_is_listed():
    compiled = entry(
        part("small", Kind.SCALAR, "i8"),
        part("scale", Kind.SCALAR, "f32"),
        part("negate", Kind.SCALAR, "bool"),
        part("x"),
        part("table", Kind.AGGREGATE, count=3),
        part("out", is_output=True),
    )
    description = prepare(compiled, sizes(1000, numbers={"out": 7}), arguments={"x": [1, 2]}).description
    defaults = {"small": "127", "scale": "2.0", "negate": "true", "table": "cycle:3", "out": "zeros:7"}
    assert description.arguments == {**defaults, "x": "[1, 2]"}
    assumed_arguments = [AssumedArgument(name, text) for name, text in defaults.items()]
    assert description.assumptions == (AssumedGeometry(GeometrySource.INDEXING), *assumed_arguments)
    assert description.has_default_value("out") and not description.has_default_value("x")


def test_nothing_is_assumed_of_a_launch_that_is_given_whole():
    launch = prepare(entry(part("x")), grid=(1, 1, 1), block=(4, 1, 1), shared_bytes=16, arguments={"x": "ones:4"})
    assert (launch.description.assumptions, launch.description.shared_bytes) == ((), 16)


@pytest.mark.parametrize(
    ("declaration", "in_source", "expected"),
    [
        (".extern .shared .b8 dynamic[];", None, 48 * 1024),
        (".extern .shared .b8 dynamic[];", 512, 512),
        (".shared .b8 tile[64];", None, 0),
    ],
)
def test_dynamic_shared_memory_is_the_sources_or_else_all_that_is_free(declaration, in_source, expected):
    description = prepare(entry(ptx=kernel("", declaration)), sizes(shared_bytes=in_source)).description
    assert description.shared_bytes == expected
    assert (AssumedSharedMemory(expected) in description.assumptions) == bool(expected)


@pytest.mark.parametrize(
    ("arguments", "strides", "width"),
    [
        ({}, {}, 4),
        ({}, {"image": 5}, 5),
        ({"image": "zeros:2x6"}, {"image": 5}, 6),
        ({"image": "zeros:2x6", "image.row_width()": 3}, {"image": 5}, 3),
    ],
)
def test_the_row_width_of_a_matrix(arguments, strides, width):
    description = prepare(entry(part("image", Kind.MATRIX)), strides=strides, arguments=arguments).description
    assert (description.row_widths, description.arguments["image.row_width()"]) == ({"image": width}, str(width))


def test_giving_a_field_chooses_its_variant():
    assert prepare(entry(*LIMIT)).description.arguments == {"limit": "None"}
    launch = prepare(entry(*LIMIT), arguments={"limit.Some.0": 5})
    assert (launch.values["limit"], launch.values["limit.Some.0"]) == (1, 5)
    with pytest.raises(ToolError, match="in another variant"):
        prepare(entry(*LIMIT), arguments={"limit": "None", "limit.Some.0": 5})


def test_an_unknown_name_gets_the_list_of_parameters():
    with pytest.raises(ToolError, match="has no parameter `size`; it has: n, x"):
        prepare(entry(part("n", Kind.SCALAR), part("x")), arguments={"size": 1})


def test_only_buffers_integers_and_widths_are_sizes():
    compiled = entry(part("n", Kind.SCALAR), part("scale", Kind.SCALAR, "f32"), part("image", Kind.MATRIX), *LIMIT)
    arguments = {"n": 3, "scale": 2, "image": "zeros:6", "image.row_width()": 2, "limit": "None"}
    launch_plan = plan.of(compiled, LaunchOptions(arguments=arguments), is_cooperative=False)
    assert list(launch_plan.given_sizes) == ["n", "image", "image.row_width()"]
    assert launch_plan.numbers(sizes(numbers={"n": 3})) == {"n": 3, "image.len()": 4, "image.row_width()": 4}
