"""Prove any folder of CUDA files that state their own verdict: `python scripts/annotated.py FOLDER [-DNAME]`.

Line 1 of each is `//pass` or `//xfail`, and line 2 has `--blockDim` and `--gridDim`. `__requires` and `__assume`
become assertions, and other annotations are dropped. A texture, and a function with no body, gives any value.
Files with `--warp-sync` are left out. With a macro, only the files that test it are proved.
"""

import asyncio
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from oxide_analyzers.prover.problem import KernelInterface, LaunchSet, SafetyProperty
from oxide_analyzers.prover.verdicts import VerdictStatus
from oxide_analyzers.text import Source
from oxide_lsp.compile.cuda_cpp import compilers
from oxide_lsp.compile.cuda_cpp.staging import CudaJob
from oxide_lsp.engine import standalone_proofs
from oxide_lsp.errors import ToolError
from oxide_lsp.proving.proofs import combined
from oxide_lsp.proving.worker import ProofRequest, ProverWorker
from oxide_lsp.render.proofs import message
from oxide_lsp.workspace.settings import Settings

SECONDS = Settings().prove.timeout
PROPERTIES = (SafetyProperty.RACES, SafetyProperty.BARRIERS)
DROPPED = """invariant global_invariant candidate_invariant candidate_global_invariant function_wide_invariant
    function_wide_candidate_invariant ensures global_ensures assert global_assert non_temporal_loads_begin
    non_temporal_loads_end barrier_invariant barrier_invariant_1 barrier_invariant_2""".split()
PRELUDE = Path(__file__).with_suffix(".cuh").read_text() + "".join(
    f"#define __{name}(...) ((void)0)\n" for name in DROPPED
)


def extents(flags: str, *names: str) -> tuple[int, int, int]:
    given = re.search(rf"--(?:{'|'.join(names)})=(\S+)", flags)
    x, y, z = [*map(int, re.findall(r"\d+", given[1] if given else "")), 1, 1, 1][:3]
    return x, y, z


async def main(folder: Path, macros: list[str], scratch: Path) -> None:
    (scratch / "prelude.h").write_text(PRELUDE)
    for name in ("cuda.h", "stdio.h", "assert.h", "math_functions.h", "math.h", "stdlib.h", "cooperative_groups.h"):
        (scratch / name).write_text("")
    tally = Counter[str]()
    prover = ProverWorker()
    for file in sorted(folder.rglob("*.cu")):
        text = file.read_text(errors="replace")
        first, flags = [*text.splitlines(), "", ""][:2]
        expected = re.match(r"//\s*(pass|xfail)", first.lower())
        if not expected or "warp-sync" in flags or not all(macro[2:] in text for macro in macros):
            continue
        options = ("-G", f"-I{scratch}", "--pre-include=prelude.h", *re.findall(r"-D\S+", flags), *macros)
        launches = LaunchSet(extents(flags, "gridDim", "num_groups"), extents(flags, "blockDim", "local_size"))
        label: str
        try:
            entries = standalone_proofs.entries_of_ptx(
                compilers.with_nvrtc(CudaJob(Source(str(file), text.encode()), "sm_70", options)), "NVRTC"
            )
            interfaces = [KernelInterface(entry.signature.entry, has_pure_externals=True) for entry in entries]
            proofs = [
                await prover.decide(ProofRequest(entry.ptx, interface, launches, SECONDS, PROPERTIES))
                for entry, interface in zip(entries, interfaces, strict=True)
            ]
            worst = combined([verdict for proof in proofs for verdict in proof.values()]) if proofs else None
            label, reason = (worst.status, message(worst) or "") if worst else ("not compiled", "it has no kernel")
        except ToolError as error:
            label, reason = "not compiled", str(error)
        tally[f"{expected[1]}: {label}"] += 1
        if (expected[1], label) != ("pass", VerdictStatus.PROVED) or macros:
            print(f"{file.relative_to(folder)}: {expected[1]}: {label}: {reason}", flush=True)
    await prover.close()
    print(dict(sorted(tally.items())))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(sys.argv[1]).absolute(), sys.argv[2:], Path(scratch)))
