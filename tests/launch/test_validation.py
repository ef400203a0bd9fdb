import re
from dataclasses import replace

import pytest

from oxide_lsp.errors import ToolError
from oxide_lsp.launch import validation
from tests.launch.launches import with_one_buffer


def launch_with(directive, grid=(1, 1, 1), block=(4, 1, 1)):
    launch = with_one_buffer()
    ptx = launch.ptx.replace("out_param)", f"out_param) {directive}")
    return replace(launch, ptx=ptx, description=replace(launch.description, grid=grid, block=block))


@pytest.mark.parametrize(
    ("launch", "words"),
    [
        (launch_with("", grid=(1, 70000, 1)), "a grid is from 1 to"),
        (launch_with("", block=(1, 1, 65)), "a block is from 1 to 1024×1024×64, not 1×1×65"),
        (launch_with("", block=(64, 32, 1)), "at most 1024 threads, not 2048"),
        (launch_with(".reqntid 128"), "requires a block of 128, not 4"),
        (launch_with(".maxntid 2"), "allow 2 threads in a block, not 4"),
        (launch_with(".reqnctapercluster 2", grid=(3, 1, 1)), "clusters of 2, so its grid cannot be 3"),
        (with_one_buffer(".local .b8 frame[1073741824];"), "1,073,741,824 bytes of local variables"),
        (replace(with_one_buffer(), ptx=".version 8.0"), "has no entry `kernel`"),
        (replace(with_one_buffer(), ptx=".entry kernel() {"), "PTX cannot be read"),
        (replace(with_one_buffer(), ptx=".entry kernel(.param .u32 n) { ret; }"), "no known layout"),
    ],
)
def test_what_no_gpu_would_take_is_refused(launch, words):
    with pytest.raises(ToolError, match=re.escape(words)):
        validation.validate(launch)


def test_a_launch_at_its_limits_is_taken():
    launch = launch_with(".reqntid 1024, 1, 1 .maxntid 1024 .reqnctapercluster 2", (2, 65535, 1), (1024, 1, 1))
    assert validation.validate(launch) is None
