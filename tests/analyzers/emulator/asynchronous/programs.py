"""Pieces of PTX for asynchronous kernels. Each test takes a right kernel, and changes one thing in it."""

import numpy as np

from oxide_analyzers import emulator
from oxide_analyzers.ptx import parser
from oxide_lsp.render.run_findings import describe_finding
from tests.analyzers.emulator import kernels

DECLARATIONS = """.shared .align 1024 .b8 tile[8192]; .shared .align 8 .b64 full[2]; .shared .align 8 .b64 empty[2];"""
PROLOGUE = """.reg .pred %first; .reg .b32 %tile, %mine, %full, %empty, %i;
setp.eq.u32 %first, %thread, 0; mov.u32 %tile, tile; mad.lo.u32 %mine, %thread, 4, %tile;
mov.u32 %full, full; mov.u32 %empty, empty;
"""
LOAD = "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
STORE = "cp.async.bulk.global.shared::cta.bulk_group"
CLUSTER_SYNC = "barrier.cluster.arrive; barrier.cluster.wait;"
WORDS = 1024


def wait(mbarrier, parity):
    return f"{{ again: mbarrier.try_wait.parity.shared.b64 %p9, [{mbarrier}], {parity}; @!%p9 bra again; }}"


def launch(body, threads=32, blocks=1, cluster=1, rows=1):
    """`out` starts as 0, 1, 2 and so on. Each statement gets a line of its own."""
    ptx = kernels.kernel((PROLOGUE + body).replace("; ", ";\n"), DECLARATIONS)
    ptx = ptx.replace("out_param)", f"out_param) .reqnctapercluster {cluster}")
    out = emulator.GlobalBuffer("out", np.arange(WORDS, dtype=np.uint32).tobytes(), 4)
    lengths = {"tile": 2048, "full": 2, "empty": 2}
    return emulator.EmulatedLaunch(
        parser.parse(ptx), "kernel", (blocks, rows, 1), (threads, 1, 1), [out], shared_lengths=lengths
    )


def output(body, **shape):
    return kernels.output(emulator.run(launch(body, **shape)))


def reports(body, **shape):
    """The code and the sentence of each finding."""
    launched = launch(body, **shape)
    findings = emulator.run(launched).findings
    return [f"{finding.code}: {describe_finding(finding, launched.grid, launched.block)}" for finding in findings]


def changed(body, old, new):
    assert old in body
    return body.replace(old, new)
