"""`--features` and `--no-default-features` mean what they do to Cargo."""

import pytest

from tests.cli.test_commands import found, oxide
from tests.compile.projects import manifest, write

SOURCE = """use cuda_device::*;
#[cfg(feature = "safe")] const STEP: usize = 1;
#[cfg(not(feature = "safe"))] const STEP: usize = 2;

#[cfg(feature = "gpu")]
#[kernel]
pub unsafe fn spread(out: *mut u32) {
    let i = thread::index_1d().get();
    *out.add(i / STEP) = i as u32;
}
"""


@pytest.fixture
def package(tmp_path):
    features = '[features]\ndefault = ["safe"]\nsafe = []\ngpu = []'
    write(tmp_path, {"Cargo.toml": manifest("app", features), "src/lib.rs": SOURCE})
    return tmp_path


@pytest.mark.parametrize(
    ("flags", "codes"),
    [
        ([], []),
        (["--features", "gpu"], []),
        (["--no-default-features", "--features", "gpu"], ["disjoint-shared-index"]),
        (["--no-default-features", "--features=gpu,safe"], []),
    ],
)
def test_check_judges_the_program_with_those_features(package, flags, codes):
    assert [finding["code"] for finding in found(package, "--no-compile", *flags)] == codes


def test_a_feature_that_no_package_has_is_named(package):
    done = oxide("check", package, "--no-compile", "--features", "gpuu")
    assert "`app` has no feature `gpuu`; it has `default`, `gpu`, `safe`" in done.stdout + done.stderr
