"""Small kernels written in PTX, and a way to run them."""

import numpy as np

from oxide_analyzers import emulator
from oxide_analyzers.ptx import parser

TEMPLATE = """.version 8.0
.target sm_80
.address_size 64
{declarations}
.visible .entry kernel(.param .u64 out_param)
{{
.reg .pred %p<10>; .reg .b16 %h<10>; .reg .b32 %r<20>; .reg .b64 %rd<20>;
.reg .b32 %thread, %block, %index; .reg .b64 %out, %cell;
ld.param.u64 %out, [out_param];
mov.u32 %thread, %tid.x; mov.u32 %block, %ctaid.x; mov.u32 %index, %ntid.x;
mad.lo.u32 %index, %block, %index, %thread;
mad.wide.u32 %cell, %index, 4, %out;
{body}
ret;
}}
"""


def kernel(body, declarations=""):
    """The PTX of a kernel with one buffer of `u32`, at `%out`. `%cell` is the address of `out[%index]`."""
    return TEMPLATE.format(body=body, declarations=declarations)


def launch(ptx, threads=4, blocks=1, out=None, **settings):
    """Unless it is given, `out` has a zero for each thread."""
    data = np.zeros(threads * blocks, np.uint32) if out is None else np.array(out, np.uint32)
    arguments = [emulator.GlobalBuffer("out", data.tobytes(), 4)]
    return emulator.EmulatedLaunch(parser.parse(ptx), "kernel", (blocks, 1, 1), (threads, 1, 1), arguments, **settings)


def run(ptx, observers=(), **settings):
    return emulator.run(launch(ptx, **settings), observers)


def output(result):
    """What a launch with no findings left in `out`."""
    assert result.is_complete and not result.findings, result.findings
    return result.buffers["out"].view(np.uint32).tolist()


def findings(body, declarations="", **settings):
    return run(kernel(body, declarations), **settings).findings


def names(finding):
    """Of its instructions."""
    return [str(instruction.mnemonic) for instruction in finding.instructions]


def threads(finding):
    """Its threads in a launch along x, as pairs of a block and a thread."""
    return [(thread.block[0], thread.thread[0]) for thread in finding.threads]
