"""`oxide-lsp profile` and `oxide-lsp tune` on a GPU, from the source to the result."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from oxide_lsp.errors import ToolError
from oxide_lsp.executors import profiler

TILES = Path(__file__).with_name("tiles.cu")
SIDE = 2048
WARPS = SIDE * SIDE // 32


def result_of(command, options):
    launch = [TILES, "--kernel", "transpose", "--arg", f"n={SIDE}", "--block", "32,32", "--grid", "64,64"]
    words = [sys.executable, "-m", "oxide_lsp", command, *launch, "--format", "json", *options]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_profile_has_the_conflicts_on_their_line_beside_the_prediction(gpu, tmp_path):
    try:
        profiler.locate()
    except ToolError as error:
        pytest.skip(str(error))
    report = tmp_path / "my report.ncu-rep"
    profile = result_of("profile", ["--report", report])
    source = TILES.read_text().splitlines()
    (column_read,) = (line for line in profile["lines"] if "float turned" in source[line["line"] - 1])
    assert column_read["measured"]["shared_wavefronts"] == column_read["predicted"]["shared_wavefronts"] == 32 * WARPS
    assert profile["totals"]["measured"]["global_store_sectors"] == 4 * WARPS
    assert profile["totals"]["stalls"] and report.stat().st_size > 0


def test_the_padded_tile_wins_and_neither_a_racy_variant_nor_a_copy(gpu):
    sweep = result_of("tune", ["--vary", "PAD=0,1", "--vary", "WAITS=true,false", "--against", "copy"])
    rejections = {variant["label"]: variant["rejection"] for variant in sweep["variants"] if variant["rejection"]}
    assert rejections == {"PAD=0 WAITS=false": "races", "PAD=1 WAITS=false": "races", "copy": "differs"}
    assert sweep["measured"] and sweep["winner"]["label"] == "PAD=1 WAITS=true"
