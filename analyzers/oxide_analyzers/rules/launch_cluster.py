from collections.abc import Iterator

from oxide_analyzers.flow.terms import Term
from oxide_analyzers.flow.trace import Launch
from oxide_analyzers.flow.values import Record
from oxide_analyzers.model.dialect import Meaning, SourceDetail
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.context import RuleContext
from oxide_analyzers.rules.findings import Finding, error, warning
from oxide_analyzers.rules.rule import rule


@rule("launch-cluster", needs=SourceDetail.SKETCH)
def launch_cluster(context: RuleContext) -> Iterator[Finding]:
    """A kernel uses clusters without a cluster shape, or its grid is not made of whole clusters.

    Without `#[cluster_launch]`, or `cluster_dim` at the launch, every cluster is one block, so
    every rank is 0. With a shape, the driver refuses a grid that it does not divide.

    ```rust bad
    use cuda_core::*;
    use cuda_device::*;

    #[cuda_module]
    mod kernels {
        use super::*;

        #[kernel]
        #[cluster_launch(2, 1, 1)]
        pub fn clear(mut out: DisjointSlice<f32>) {
            if let Some(cell) = out.get_mut(thread::index_1d()) {
                *cell = 0.0;
            }
        }
    }

    fn run(module: &kernels::LoadedModule, stream: &CudaStream) {
        let mut out = DeviceBuffer::<f32>::zeroed(stream, 1024).unwrap();
        let config = LaunchConfig { grid_dim: (5, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
        unsafe { module.clear(stream, config, &mut out) }.unwrap();
    }
    ```

    ```rust good
    use cuda_core::*;
    use cuda_device::*;

    #[cuda_module]
    mod kernels {
        use super::*;

        #[kernel]
        #[cluster_launch(2, 1, 1)]
        pub fn clear(mut out: DisjointSlice<f32>) {
            if let Some(cell) = out.get_mut(thread::index_1d()) {
                *cell = 0.0;
            }
        }
    }

    fn run(module: &kernels::LoadedModule, stream: &CudaStream) {
        let mut out = DeviceBuffer::<f32>::zeroed(stream, 1024).unwrap();
        let config = LaunchConfig { grid_dim: (4, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
        unsafe { module.clear(stream, config, &mut out) }.unwrap();
    }
    ```
    """
    if Meaning.CLUSTER_SHAPE not in context.kernel.attributes:
        yield from _use_without_shape(context)
    for launch in context.launches:
        yield from _partial_clusters(context, launch)


def _use_without_shape(context: RuleContext) -> Iterator[Finding]:
    uses = context.trace.calls_meaning(Meaning.CLUSTER_QUERY, Meaning.CLUSTER_BARRIER)
    launch_without_shape = next((launch.site for launch in context.launches if launch.cluster is None), None)
    has_no_launch = context.scenarios and not context.launches
    if uses and (launch_without_shape or has_no_launch):
        message = f"`{context.name}` has no `#[cluster_launch]`, "
        message += "so its clusters are single blocks unless a launch sets `cluster_dim`"
        yield warning(uses[0].site, message, context.kernel_note, (launch_without_shape, "this launch sets none"))


def _partial_clusters(context: RuleContext, launch: Launch) -> Iterator[Finding]:
    cluster_shape = context.trace.contract.cluster or _shape_at_launch(launch)
    for axis, blocks, size in zip(wording.AXES, launch.config.grid, cluster_shape, strict=False):
        if blocks.value and size and blocks.value % size:
            message = f"this launch's grid is {blocks.value} along {axis}, which clusters of {size} do not divide"
            note = (context.attribute_site(Meaning.CLUSTER_SHAPE), "the cluster shape")
            yield error(launch.config.site, message, note)


def _shape_at_launch(launch: Launch) -> list[int | None]:
    """Its `cluster_dim`, with None for an extent that is not constant."""
    if not isinstance(launch.cluster, Record):
        return []
    return [extent.value if isinstance(extent, Term) else None for extent in launch.cluster.fields.values()]
