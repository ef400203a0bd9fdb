from collections.abc import Iterator

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.terms import Term
from oxide_analyzers.model.program import Site
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.context import RuleContext
from oxide_analyzers.rules.findings import Finding, error
from oxide_analyzers.rules.rule import rule


@rule("stride-zero")
def stride_zero(context: RuleContext) -> Iterator[Finding]:
    """The row stride of a 2-D index is zero.

    No column is below zero, so the API's index is always `None` and nothing is written. A hand-made
    `row * 0 + col` puts every row at the same address. Pass the width of a row.

    ```rust bad
    use cuda_device::*;

    #[kernel]
    pub fn fill(mut out: DisjointSlice<f32>) {
        if let Some(cell) = thread::index_2d(0).and_then(|index| out.get_mut(index)) {
            *cell = 1.0;
        }
    }
    ```

    ```rust good
    use cuda_device::*;

    #[kernel]
    pub fn fill(mut out: DisjointSlice<f32>) {
        if let Some(cell) = thread::index_2d(64).and_then(|index| out.get_mut(index)) {
            *cell = 1.0;
        }
    }
    ```
    """
    for call in context.trace.index_calls:
        index = call.index
        if index.stride is not None:
            site = index.stride_site or index.site
            yield from _zero_stride(context, index.stride, site, "the index is always `None`")

    for write, layout in context.layouts.items():
        if layout.is_hand_made:
            consequence = "all rows are written to the same addresses"
            for report in _zero_stride(context, layout.stride, layout.site, consequence):
                yield report.explaining(write)


def _zero_stride(context: RuleContext, stride: Term, site: Site, consequence: str) -> Iterator[Finding]:
    if stride is terms.ZERO:
        yield error(site, f"this stride is 0, so {consequence}")
    for scenario, launch in context.launched_scenarios():
        if scenario.value_of(stride) == 0:
            message = f"this launch makes the stride {wording.symbol(stride)} 0, so {consequence}"
            yield error(context.argument_site(launch, stride), message, (site, "the stride"))
