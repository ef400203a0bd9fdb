from collections.abc import Iterator

from oxide_analyzers.flow.terms import Term
from oxide_analyzers.flow.values import Record
from oxide_analyzers.model.dialect import Meaning, SourceDetail
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.base import Finding, RuleContext, error, rule, warning


@rule("launch-cluster", needs=SourceDetail.SKETCH)
def launch_cluster(subject: RuleContext) -> Iterator[Finding]:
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
    uses = [c for c in subject.trace.api_calls if c.meaning in (Meaning.CLUSTER_QUERY, Meaning.CLUSTER_BARRIER)]
    has_shape = Meaning.CLUSTER_SHAPE in subject.kernel.attributes
    plain = [launch for launch in subject.launches if launch.cluster is None]
    if uses and not has_shape and (plain or (subject.scenarios and not subject.launches)):
        message = (
            f"`{subject.name}` has no `#[cluster_launch]`, so its clusters are "
            "single blocks unless a launch sets `cluster_dim`"
        )
        yield warning(
            uses[0].site, message, subject.kernel_note, (plain[0].site if plain else None, "this launch sets none")
        )
    for launch in subject.launches:
        given = launch.cluster.fields.values() if isinstance(launch.cluster, Record) else ()
        shape = subject.trace.contract.cluster or [v.value if isinstance(v, Term) else None for v in given]
        for axis, blocks, size in zip(wording.AXES, launch.config.grid, shape, strict=False):
            if blocks.value and size and blocks.value % size:
                message = f"this launch's grid is {blocks.value} along {axis}, which clusters of {size} do not divide"
                yield error(
                    launch.config.site, message, (subject.attribute_site(Meaning.CLUSTER_SHAPE), "the cluster shape")
                )
