import pytest

from tests.markup import finding, kernel, launch, macro_launch, verdicts

USES_CLUSTERS = kernel("cluster::cluster_sync();")
PAIRS = kernel("cluster::block_rank();", attributes="#[cluster_launch(2, 1, 1)]")


@pytest.mark.parametrize("host", ["", macro_launch()])
def test_clusters_with_no_shape(host):
    assert finding(USES_CLUSTERS + host).startswith("warning launch-cluster: `k` has no `#[cluster_launch]`")


def test_a_shape_from_the_launch_or_from_the_attribute():
    assert verdicts(USES_CLUSTERS + macro_launch(fields="cluster_dim: (2, 1, 1),")) == []
    assert verdicts(USES_CLUSTERS + macro_launch(fields="cluster_dim: shape(),")) == []
    assert verdicts(PAIRS + launch(4, 32)) == []


def test_a_grid_that_is_not_made_of_whole_clusters():
    assert verdicts(kernel("") + macro_launch(fields="cluster_dim: (3, 1, 1),")) == ["error launch-cluster"]
    assert finding(PAIRS + launch(5, 32)) == (
        "error launch-cluster: this launch's grid is 5 along x, which clusters of 2 do not divide"
    )
