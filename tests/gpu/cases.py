"""The launches of the GPU tests, and what NumPy says they give.

`python -m tests.gpu.cases FOLDER` prepares them all. With OXIDE_LSP_PREPARED set to that folder,
the tests then run on a machine that has a GPU and no Rust.
"""

import asyncio
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from oxide_lsp.engine.preparing import LaunchPurpose
from oxide_lsp.engine.tools import Tools
from oxide_lsp.features import batch
from oxide_lsp.features.actions import Actions
from oxide_lsp.launch import arrays, storage
from oxide_lsp.launch.plan import LaunchOptions
from tests.conftest import EXAMPLES

API, ARGUMENTS, FAULTS = (Path(__file__).parent / f"{name}.rs" for name in ("api", "arguments", "faults"))
ATTRIBUTES = Path(__file__).parent / "attributes.rs"
ORDERING = Path(__file__).parent / "ordering.rs"
PRINTS = Path(__file__).parent / "prints.rs"
PRINTED = (
    "thread 2 of 3: 1.50 0.1 true  -7|8  |0xffffffffffffffff\n-2 é <not shown by the preview>\nhalf is 0.5 {100%}\n"
)


@dataclass
class Case:
    file: Path
    kernel: str
    expect: Callable | None
    options: LaunchOptions = LaunchOptions()  # noqa: RUF009
    debug: bool = False
    marks_stores: bool = True
    """False for a kernel that writes with TMA, whose unwritten elements a GPU cannot tell."""


def stencil(height, image, blurred):
    padded = np.pad(image.reshape(height, -1), 1, mode="edge")
    total = padded[1:-1, 1:-1] + padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]
    return {"blurred": total.ravel() * 0.2}


def matmul(n, left, right, product):
    return {"product": (left.reshape(n, n) @ right.reshape(n, n)).ravel()}


def mma_matmul(n, k, left, right, product):
    return {"product": (left.reshape(-1, k).astype(float) @ right.reshape(k, n).astype(float)).ravel()}


def wgmma_matmul(k, left, right, product):
    left, right = ((bits.astype(np.uint32) << 16).view(np.float32) for bits in (left, right))
    return {"product": left.astype(float) @ right.T}


def slabs_of(data):
    """A tensor map for an input of `wgmma_matmul`."""
    return {"data": data, "type": "bf16", "box": "64x32", "swizzle": "64"}


def maths(x, out):
    rounded = np.floor(x) + np.floor(x * np.float32(0.3) + 0.5) + np.fmod(x * np.float32(1e6), 7) + 2 * x + 1
    smooth = np.sqrt(x) + np.sin(x) * np.cos(x) + np.exp(-x) + np.log(x + 1) + x**0.5 + x**2 + np.arctan2(x, 2)
    return {"out": smooth + np.tanh(x) + np.maximum(x, 3) + rounded}


def warps(x, out):
    result = []
    for lanes in x.reshape(-1, 32).tolist():
        for lane, v in enumerate(lanes):
            ballot = sum(1 << n for n, other in enumerate(lanes) if other % 2 == 0)
            peers = sum(1 << n for n, other in enumerate(lanes) if other // 4 == v // 4)
            moved = lanes[max(lane - 1, 0)] + lanes[3] + sum(lanes) + lane
            result.append((lanes[lane ^ 1] << 33 | 1) + (ballot ^ peers ^ (40 in lanes)) + moved)
    return {"out": np.array(result, np.uint64)}


def given(grid=None, block=None, shared=None, **arguments):
    """A grid or a block may leave out its trailing ones."""
    return LaunchOptions(grid and (*grid, 1, 1)[:3], block and (*block, 1, 1)[:3], shared, arguments)


def by_value(**given):
    index = np.arange(len(given["out"]))
    total = given["settings.weights"][index % 3] + given["table"][index % 4] + float(given["settings.flag"])
    total = total * given["settings.scale"] if given["settings.mode"] else total + given["settings.scale"]
    return {"out": total + given.get("settings.limit.Some.0", 1000) + (given["pair.1"] - given["pair.0"])}


def marked(name):
    """The lines of faults.rs, from 0, that a comment names."""
    return {number for number, line in enumerate(FAULTS.read_text().splitlines()) if line.endswith(f"// {name}")}


def check(name, launch, outcome):
    expected = CASES[name].expect(**launch.values)
    assert not outcome.findings and not launch.description.diagnostics, name
    assert outcome.outputs.keys() == expected.keys(), name
    for output, value in outcome.outputs.items():
        tolerance = {"float32": 1e-5, "float64": 1e-12}.get(value.dtype.name, 0)
        np.testing.assert_allclose(arrays.unstructured(value), expected[output], rtol=tolerance, err_msg=name)


def add(left, right, sum):
    return {"sum": left + right}


CASES = {
    "vector_add": Case(EXAMPLES / "vector_add.rs", "vector_add", add),
    "vector_add_given": Case(EXAMPLES / "vector_add.rs", "vector_add", add, given(left="[1,2,3]", right="[0.5,-2,9]")),
    "scale": Case(
        EXAMPLES / "scale.rs", "scale", lambda factor, input, out: {"out": factor * input}, given(factor="2.5")
    ),
    "stencil": Case(EXAMPLES / "stencil.rs", "stencil", stencil),
    "matmul": Case(EXAMPLES / "matmul.rs", "matmul", matmul),
    "matmul_given": Case(EXAMPLES / "matmul.rs", "matmul", matmul, given(n="33", left="range:1089")),
    "mma_matmul": Case(EXAMPLES / "tensor_cores/mma_matmul.rs", "mma_matmul", mma_matmul),
    "wgmma_matmul": Case(
        EXAMPLES / "tensor_cores/wgmma_matmul.rs",
        "wgmma_matmul",
        wgmma_matmul,
        given(
            left=slabs_of("cycle:100x264"),
            right=slabs_of("random:120x264"),
            product={"data": "zeros:100x120", "box": "64x64"},
        ),
        marks_stores=False,
    ),
    "reduction": Case(
        EXAMPLES / "reduction.rs",
        "block_sum",
        lambda input, sums: {"sums": np.add.reduceat(input, range(0, 1000, 256))},
    ),
    "scan": Case(
        EXAMPLES / "scan.rs",
        "block_scan",
        lambda input, totals: {"totals": np.concatenate([*map(np.cumsum, np.split(input, [256, 512, 768]))])},
    ),
    "transpose": Case(
        EXAMPLES / "transpose.rs",
        "transpose",
        lambda rows, columns, input, output: {"output": input.reshape(rows, columns).T.ravel()},
    ),
    "rust_cuda": Case(
        EXAMPLES / "rust_cuda/kernels/src/lib.rs",
        "block_totals",
        lambda input, totals: {"totals": np.add.reduceat(input, range(0, 1000, 128))},
        given((8,), (128,), input="cycle:1000", totals="zeros:8"),
    ),
    "baracuda": Case(
        EXAMPLES / "baracuda/kernels/blend.cu",
        "blend",
        lambda first, second, mixed, share, count: {"mixed": share * first + (1 - share) * second},
        given(second="random:1000", share="0.25", count="1000", first="cycle:1000", mixed="zeros:1000"),
    ),
    "maths": Case(API, "maths", maths),
    "doubles": Case(
        API,
        "doubles",
        lambda x, scale, negate, shift, out: {"out": -(np.sin(x * scale) + np.cbrt(x) + shift)},
        given(scale="1e9", shift="-3"),
    ),
    "warps": Case(API, "warps", warps),
    "warp_sums": Case(
        API,
        "warp_sums",
        lambda x, out: {"out": np.add.reduceat(x, [0, 32, 45, 77])},
        given((2,), (45,), x="range:90", out="zeros:4"),
    ),
    "atomics": Case(
        API,
        "atomics",
        lambda x, least, total, count: {"least": [-511, 7], "total": [-x.sum()], "count": [2 * (1000 - 256)]},
        given(x="range:512", least="zeros:2", total="zeros:1", count="zeros:1"),
    ),
    "shared_memory": Case(
        API, "shared_memory", lambda x, out: {"out": 3 * x[::-1] + np.roll(np.arange(64), -1)}, given((1,), (64,))
    ),
    "fixed_stride": Case(API, "fixed_stride", lambda base, out: {"out": base + np.arange(400)}, given(out="zeros:400")),
    "runs": Case(API, "runs", lambda x, out: {"out": np.resize([1, 5, 9], 50)}, given(x="range:12", out="zeros:50")),
    "doubled": Case(API, "doubled_i64", lambda x, out: {"out": 2 * x}),
    "neighbours": Case(
        API,
        "neighbours",
        lambda x, out: {"out": 2 * x[np.arange(128) ^ 32] + np.arange(128) // 64},
        given((4,), (32,), x="range:128"),
    ),
    "mapped": Case(API, "mapped", lambda x, out: {"out": x * x + 1}, given(x="range:300")),
    "by_value": Case(ARGUMENTS, "by_value", by_value),
    "by_value_given": Case(
        ARGUMENTS,
        "by_value",
        by_value,
        given(
            settings='{"flag": 9, "scale": 0.5, "weights": [1, 2, 4], "mode": "Multiply", "limit.Some.0": 5}',
            pair='{"0": 200, "1": -5000000000}',
            table="[10,20,30,40]",
            out="zeros:12",
        ),
    ),
    "particles": Case(
        ARGUMENTS,
        "particles",
        lambda **_: {"after": [[0, 12.5, 102, 201], [1, 33, 104, 203]]},
        given(before="[[true,2.5,1,2],[false,3,3,4]]", view='{"step": 2, "data": [10,20,30]}', shift="[100,200]"),
    ),
    "product": Case(ARGUMENTS, "product", lambda m, n, k, a, b, c: {"c": (a.reshape(m, k) @ b.reshape(k, n)).ravel()}),
    "window": Case(ARGUMENTS, "window", lambda x, out: {"out": x[:-2] + x[1:-1] + x[2:]}),
    "row_sums": Case(ARGUMENTS, "row_sums", lambda columns, x, out: {"out": x.reshape(-1, columns).sum(axis=1)}),
    "block_maxima": Case(ARGUMENTS, "block_maxima", lambda x, out: {"out": x.reshape(-1, 64).max(axis=1)}),
    "promised": Case(ARGUMENTS, "promised", lambda x, out: {"out": x[5::2]}),
    "speaks": Case(ARGUMENTS, "speaks", lambda out: {"out": np.zeros(10)}, given(out="zeros:10")),
    "prints": Case(PRINTS, "prints", lambda **_: {"out": np.arange(4)}, given((1,), (4,), count="3", out="zeros:4")),
    "filtered": Case(
        ATTRIBUTES,
        "filtered",
        lambda x, **_: {"out": x * 2 + np.resize([10, 20, 30, 40], len(x)) + 300},
        given(x="range:50", filter='{"scale": 2, "taps": [10, 20, 30, 40]}', bias="300", out="zeros:50"),
    ),
    "rotated": Case(
        ATTRIBUTES,
        "rotated",
        lambda steps, out: {"out": np.roll(np.arange(64), -7)},
        given((1,), (64,), steps="7", out="zeros:64"),
    ),
    "busy": Case(ARGUMENTS, "busy", None, given(rounds="200", out="zeros:4000000")),
    "million": Case(EXAMPLES / "vector_add.rs", "vector_add", add, given(left="random:1000000")),
    "overrun": Case(FAULTS, "overrun", None),
    "unsynchronised": Case(FAULTS, "unsynchronised", None),
    "contended": Case(FAULTS, "contended", None, given((2,), (8,))),
    "unwritten": Case(FAULTS, "unwritten", None),
    "parted": Case(FAULTS, "parted", None, given((1,), (32,))),
    "masked": Case(FAULTS, "masked", None, given((1,), (32,), mask="0xffff")),
    "accumulates": Case(FAULTS, "accumulates", None),
    "wild": Case(FAULTS, "wild", None, given(address="0x1000")),
    "short": Case(FAULTS, "short", None, given(x="[1,2,3]", out="zeros:64")),
    "asserts": Case(FAULTS, "asserts", None),
    "timed": Case(API, "timed", None),
    "endless": Case(API, "endless", None),
}
DEBUGGED = "vector_add scale stencil matmul reduction maths atomics rust_cuda baracuda filtered rotated prints".split()
CASES |= {f"debug_{name}": replace(CASES[name], debug=True) for name in DEBUGGED}


def ordering(kernel, blocks=1, **arguments):
    """A launch of a kernel of ordering.rs, with blocks of 64 threads."""
    return Case(ORDERING, kernel, None, given((blocks,), (64,), out="zeros:256", **arguments))


def last_block(fence):
    return ordering("last_block", 4, fence=fence, parts="zeros:4", finished="zeros:1")


def early_exit(writers, distance):
    return ordering("early_exit", writers=writers, count="40", distance=distance)


RACE = ("race-observed",)
# What the emulator is held against compute-sanitizer on: each launch, and the codes of its faults by PTX's rules.
COMPARED = {
    "block_barrier": (ordering("exchange", how="1", distance="32"), ()),
    "no_barrier": (ordering("exchange", how="0", distance="32"), RACE),
    "no_barrier_within_warp": (ordering("exchange", how="0", distance="1"), RACE),
    "warp_barrier": (ordering("exchange", how="2", distance="16"), ()),
    "warp_barrier_other_warp": (ordering("exchange", how="2", distance="32"), RACE),
    "half_warp_barrier": (ordering("exchange", how="3", distance="8"), ()),
    "half_warp_barrier_other_half": (ordering("exchange", how="3", distance="16"), RACE),
    "shuffle_for_barrier": (ordering("exchange", how="4", distance="1"), RACE),
    "vote_for_barrier": (ordering("exchange", how="5", distance="1"), RACE),
    "fence_for_barrier": (ordering("exchange", how="6", distance="1"), RACE),
    "mbarrier": (ordering("exchange_at_mbarrier", waits="true"), ()),
    "mbarrier_no_wait": (ordering("exchange_at_mbarrier", waits="false"), RACE),
    "volatile_with_warp_barriers": (ordering("volatile_sum", syncs="true"), ()),
    "volatile_alone": (ordering("volatile_sum", syncs="false"), RACE),
    "shared_flag_released": (ordering("message", is_ordered="true"), ()),
    "shared_flag_relaxed": (ordering("message", is_ordered="false"), RACE),
    "device_atomics": (ordering("count", 4, is_device_wide="true"), ()),
    "block_atomics_across_blocks": (ordering("count", 4, is_device_wide="false"), RACE),
    "last_block": (last_block("2"), ()),
    "last_block_block_fence": (last_block("1"), RACE),
    "last_block_no_fence": (last_block("0"), RACE),
    "spin_lock": (ordering("locked_count", 4, releases="true", lock="zeros:1"), ()),
    "spin_lock_relaxed_unlock": (ordering("locked_count", 4, releases="false", lock="zeros:1"), RACE),
    "grid_barrier": (ordering("across_blocks", 4, is_grid_wide="true", slots="zeros:256"), ()),
    "block_barrier_across_blocks": (ordering("across_blocks", 4, is_grid_wide="false", slots="zeros:256"), RACE),
    "early_exit": (early_exit(writers="40", distance="1"), ()),
    "early_exit_after_write": (early_exit(writers="64", distance="32"), ()),
    "early_exit_leaves_unwritten": (early_exit(writers="40", distance="32"), ("race-unwritten-shared",)),
    "shuffle_in_both_arms": (ordering("shuffle_in_both_arms"), ()),
    "two_barriers": (CASES["parted"], ("sync-divergent-barrier",)),
    "lane_outside_mask": (CASES["masked"], ("sync-divergent-warp",)),
    "vector_aligned": (ordering("vector_load", pitch="12", rows="range:768"), ()),
    "vector_misaligned": (ordering("vector_load", pitch="10", rows="range:768"), ("bounds-misaligned",)),
}


def actions(tools, case):
    return Actions(tools, batch.snapshot_of(case.file), case.file.as_posix(), case.kernel)


async def prepare(tools, case):
    purpose = LaunchPurpose.DEBUG if case.debug else LaunchPurpose.RUN
    return await actions(tools, case).preparer.prepare(case.options, purpose=purpose)


async def prepare_all(folder):
    async with Tools() as tools:
        for name, case in CASES.items():
            storage.save(await prepare(tools, case), folder / name)
        for name, (case, _) in COMPARED.items():
            storage.save(await prepare(tools, case), folder / f"compared_{name}")


if __name__ == "__main__":
    asyncio.run(prepare_all(Path(sys.argv[1])))
