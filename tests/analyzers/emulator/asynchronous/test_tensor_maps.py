from dataclasses import replace

import numpy as np
import pytest

from oxide_analyzers import emulator
from oxide_analyzers.emulator.tensor_maps import TensorMap, TensorMapError
from oxide_analyzers.ptx import parser
from oxide_analyzers.ptx.datatypes import DataType

MATRIX = TensorMap(DataType.U32, shape=(12, 6), box=(8, 4), swizzle=32)
MOVE_BOX = """.version 8.0
.target sm_90
.address_size 64
.visible .entry kernel(.param .align 64 .b8 from[128], .param .u64 to)
{
.reg .pred %p; .reg .b64 %from, %to; .shared .align 128 .b8 tile[128]; .shared .b64 full;
mov.u64 %from, from; cvta.param.u64 %from, %from; ld.param.u64 %to, [to];
mbarrier.init.shared.b64 [full], 1; mbarrier.arrive.expect_tx.shared.b64 _, [full], 128;
cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [%from, {8, 3}], [full];
again: mbarrier.try_wait.parity.shared.b64 %p, [full], 0; @!%p bra again;
cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%to, {0, 1}], [tile];
cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;
ret;
}
"""


def test_a_map_is_passed_by_value_or_by_address_and_marks_what_it_writes():
    source = np.arange(72, dtype=np.uint32).reshape(6, 12)
    buffers = [emulator.GlobalBuffer("from", source.tobytes(), 4), emulator.GlobalBuffer("to", bytes(288), 4)]
    arguments = [emulator.TensorMapArgument(buffer, MATRIX) for buffer in buffers]
    result = emulator.run(emulator.EmulatedLaunch(parser.parse(MOVE_BOX), "kernel", (1, 1, 1), (1, 1, 1), arguments))
    expected = np.zeros((6, 12), np.uint32)
    expected[1:4, :4] = source[3:, 8:]
    assert not result.findings
    assert np.array_equal(result.buffers["to"].view(np.uint32).reshape(6, 12), expected)
    assert result.written["to"].sum() == 32


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"element": DataType.S8}, "its elements are s8"),
        ({"shape": (12, 0)}, "its shape must have"),
        ({"box": (8,)}, "as many dimensions"),
        ({"box": (8, 257)}, "1 to 256"),
        ({"shape": (13, 6)}, "its rows are 52 bytes apart"),
        ({"strides": (48, 48)}, "a stride for each"),
        ({"box": (6, 4)}, "a row of its box is 24 bytes"),
        ({"swizzle": 16}, "0, 32, 64 or 128"),
        ({"box": (12, 4)}, "wider than its swizzle"),
        ({"fills_nan": True}, "only a tensor of floats"),
    ],
)
def test_a_map_that_the_driver_would_refuse(change, reason):
    MATRIX.check()
    with pytest.raises(TensorMapError, match=reason):
        replace(MATRIX, **change).check()
