"""Score the product on a folder of labelled cases: `python -m tests.truth.labelled [FOLDER]`.

A case is a Rust file, or a folder with a Cargo package. `labels` describes the line that gives its truth.
"""

import argparse
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.truth import scoring
from tests.truth.labels import LabelError, Truth, parse_label
from tests.truth.product import THIS_CHECKOUT, Product, ProductError, write_crate

CASES = Path(__file__).parent / "cases"


@dataclass(frozen=True)
class Case:
    path: Path
    truth: Truth

    @property
    def name(self):
        return self.path.stem


def cases_in(folder):
    cases = []
    for path in sorted(folder.iterdir()):
        if path.suffix != ".rs" and not (path / "Cargo.toml").is_file():
            continue
        files = sorted(path.rglob("*.rs")) if path.is_dir() else [path]
        text = "\n".join(file.read_text(encoding="utf-8-sig") for file in files)
        try:
            cases.append(Case(path, parse_label(text)))
        except LabelError as error:
            raise LabelError(f"{path}: {error}") from None
    return cases


def judge_alone(product, case, scratch):
    """It is copied, so that neither its neighbours nor a package around it have a say."""
    folder = scratch / case.name
    if case.path.is_dir():
        shutil.copytree(case.path, folder)
    else:
        folder.mkdir()
        shutil.copy(case.path, folder)
    return scoring.judge(case.name, case.truth, product.answer(folder))


def judge_together(product, cases, scratch):
    """For cases of one file each, as the modules of one crate."""
    sources = {case.name: case.path.read_text(encoding="utf-8-sig") for case in cases}
    answers = product.answers(write_crate(scratch, sources), sources)
    return [scoring.judge(case.name, case.truth, answers[case.name]) for case in cases]


def _judgements(product, cases, scratch, is_together):
    files = [case for case in cases if is_together and case.path.is_file()]
    if files:
        yield from judge_together(product, files, scratch / "together")
    for case in cases:
        if case not in files:
            yield judge_alone(product, case, scratch)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=CASES)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these cases")
    parser.add_argument("--together", action="store_true", help="put the single files in one crate, which is quicker")
    parser.add_argument("--product", type=Path, default=THIS_CHECKOUT, help="another checkout to judge")
    options = parser.parse_args()
    product = Product(options.product.resolve())
    cases = [case for case in cases_in(options.folder) if options.only is None or case.name in options.only]
    if not cases:
        parser.error(f"{options.folder} has no such cases")
    judgements = []
    with tempfile.TemporaryDirectory() as scratch:
        for judgement in _judgements(product, cases, Path(scratch).resolve(), options.together):
            print(judgement, flush=True)
            judgements.append(judgement)
    print(scoring.summary(judgements))
    return int(any(judgement.is_wrong for judgement in judgements))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (LabelError, ProductError, OSError) as error:
        sys.exit(f"error: {error}")
