import json

from tests.cli.test_commands import oxide
from tests.conftest import EXAMPLES

SLOW = EXAMPLES / "slow/transpose.rs"
PRINTING = """
extern "C" __global__ void chatty(float *out) {
    out[blockIdx.x * blockDim.x + threadIdx.x] = 1;
    printf("done");
}
"""


def cost(*arguments):
    done = oxide("cost", *arguments, "--format", "json")
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def test_the_totals_are_those_of_the_hosts_whole_launch_however_the_file_was_saved(tmp_path):
    found = cost(SLOW)
    assert found["totals"]["global_load_sectors"] == 4096**2 // 8
    assert found["totals"]["global_store_sectors"] == 4096**2
    assert (found["limiter"], found["size_assumed"]) == ("uncoalesced-access", False)
    costliest = max(found["lines"], key=lambda line: line["share"])
    assert "get_unchecked_mut" in SLOW.read_text().splitlines()[costliest["line"] - 1]

    saved = tmp_path / "mes données.rs"
    saved.write_text(SLOW.read_text().replace("    ", "\t"), encoding="utf-8-sig", newline="\r\n")
    again = cost(saved)
    assert (again["totals"], again["estimate_us"]) == (found["totals"], found["estimate_us"])


def test_the_text_says_what_the_estimate_rests_on(tmp_path):
    (tmp_path / "k.cu").write_text(PRINTING)
    shown = oxide("cost", "k.cu", "--grid", "1000", "--block", "64", "--gpu", "RTX4090", cwd=tmp_path).stdout
    assert shown.startswith("chatty: ≈ ")
    assert "an estimate for the GeForce RTX 4090 (from its data sheet, never measured)" in shown
    assert "global sectors: 0 loaded, 8,000 stored" in shown
    assert "the work of `vprintf` is not counted" in shown


def test_an_unknown_gpu_gets_the_list():
    done = oxide("cost", SLOW, "--gpu", "voodoo2")
    assert done.returncode == 2
    assert "'voodoo2'; choose one of: h100, h200" in done.stderr
