"""Score the product on random programs, one for each seed: `python -m tests.truth.generated FIRST LAST`.

With `--out FOLDER` a run that was stopped goes on where it was, and the programs that were judged wrongly are kept
there. Processes with different seeds may share the folder. Empty it when the product or the generator has changed.
"""

import argparse
import json
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from tests.truth import hosts, oracle, scoring
from tests.truth.labels import Fault
from tests.truth.product import THIS_CHECKOUT, Product, write_crate
from tests.truth.programs.writer import program_of
from tests.truth.scoring import Judgement, Outcome

_PROGRAMS_IN_A_CRATE = 100
_RESULTS = "results.jsonl"


def product_at(checkout=THIS_CHECKOUT, seconds=3):
    """`prove` has compiled the programs already, and a few hard proofs must not take most of the time."""
    return Product(checkout, prove_options=("--timeout", str(seconds)), check_options=("--no-compile",))


def judge_programs(product, programs, scratch):
    sources = {program.name: program.source for program in programs}
    root = write_crate(scratch / "crate", sources)
    launches = hosts.launches_of(programs, scratch / "hosts")
    ptx = oracle.unoptimised_ptx(root)
    answers = product.answers(root, sources)
    return [_judge(program, launches[program.name], ptx[program.name], answers[program.name]) for program in programs]


def _judge(program, launches, ptx, answer):
    mistake = f" | {program.plant.mistake}" if program.plant else ""
    try:
        truth = oracle.truth_of(program, launches, ptx)
    except oracle.DisputeError as error:
        return Judgement(program.name, f"disputed{mistake}", {Outcome.NOT_JUDGED: str(error)})
    outcomes = dict(scoring.judge(program.name, truth, answer).outcomes)
    for fault, property_name in scoring.PROPERTIES.items():
        for kernel in answer.kernels:
            verdict = kernel[property_name]
            if verdict["verdict"] == "violated" and not _can_launch(program, launches, verdict["witness"]):
                is_real = fault in truth.faults or Fault.OTHER in truth.faults
                outcomes.setdefault(Outcome.STRAY_WITNESS if is_real else Outcome.FALSE_ERROR, verdict["message"])
    return Judgement(program.name, f"{truth}{mistake}", outcomes)


def _can_launch(program, launches, witness):
    """Where a size may be any number, only the blocks are all known."""
    if program.has_all_inputs:
        return any(launch.agrees_with(witness) for launch in launches)
    return any(launch.block == tuple(witness["block"]) for launch in launches)


def _load(folder):
    """The judgements of earlier runs, by name."""
    file = folder / _RESULTS
    judgements = {}
    for line in file.read_text(encoding="utf-8").splitlines() if file.exists() else ():
        saved = json.loads(line)
        outcomes = {Outcome(outcome): evidence for outcome, evidence in saved["outcomes"].items()}
        judgements[saved["name"]] = Judgement(saved["name"], saved["truth"], outcomes)
    return judgements


def _save(folder, program, judgement):
    if judgement.is_wrong:
        source = f"// truth: {judgement.truth}\n{program.source}"
        (folder / f"{program.name}.rs").write_text(source, encoding="utf-8")
    with (folder / _RESULTS).open("a", encoding="utf-8") as file:
        file.write(json.dumps(asdict(judgement)) + "\n")


def run(product, seeds, folder):
    """Judges the seeds that the folder has no result for, and gives the judgements of all."""
    programs = [program_of(seed) for seed in seeds]
    earlier = _load(folder)
    waiting = [program for program in programs if program.name not in earlier]
    while waiting:
        batch = waiting[:_PROGRAMS_IN_A_CRATE]
        del waiting[:_PROGRAMS_IN_A_CRATE]
        with tempfile.TemporaryDirectory() as scratch:
            judgements = judge_programs(product, batch, Path(scratch).resolve())
        for program, judgement in zip(batch, judgements, strict=True):
            _save(folder, program, judgement)
        print(f"{len(programs) - len(waiting)} of {len(programs)} programs", file=sys.stderr, flush=True)
    results = _load(folder)
    return [results[program.name] for program in programs]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("last", type=int)
    parser.add_argument("--out", type=Path, metavar="FOLDER", help="keep the results there")
    parser.add_argument("--product", type=Path, default=THIS_CHECKOUT, help="another checkout to judge")
    parser.add_argument("--all", action="store_true", help="list every program, and not only those judged wrongly")
    parser.add_argument("--print", action="store_true", help="only print the programs")
    options = parser.parse_args()
    seeds = range(options.first, options.last + 1)
    if not seeds or options.first < 0:
        parser.error("FIRST must be from 0 to LAST")
    if options.print:
        print(*(program_of(seed).source for seed in seeds), sep="\n")
        return 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.out or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        judgements = run(product_at(options.product.resolve()), seeds, folder)
    for judgement in judgements:
        if options.all or judgement.is_wrong:
            print(judgement)
    print(scoring.summary(judgements))
    return int(any(judgement.is_wrong for judgement in judgements))


if __name__ == "__main__":
    sys.exit(main())
