from collections.abc import Iterator

from oxide_analyzers.flow import terms
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.base import Finding, RuleContext, error, rule


@rule("stride-zero")
def stride_zero(subject: RuleContext) -> Iterator[Finding]:
    """The row stride of a 2-D index is zero.

    No column is below zero, so the API's index is always `None` and nothing is written. A hand-made
    `row * 0 + col` puts every row in the same place. Pass the width of a row.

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
    strides = [(made.index.stride, made.index.stride_site or made.index.site, ()) for made in subject.trace.indices]
    written = [(one.stride, one.site, (write,)) for write, one in subject.layouts.items() if one.is_hand_made]
    for stride, site, writes in (*strides, *written):
        if stride is None:
            continue
        consequence = "all rows are written to one place" if writes else "the index is always `None`"
        if stride is terms.ZERO:
            yield error(site, f"this stride is 0, so {consequence}").explaining(*writes)
        for scenario, launch in subject.launched:
            if scenario.value_of(stride) == 0:
                message = f"this launch makes the stride {wording.symbol(stride)} 0, so {consequence}"
                yield error(subject.argument_site(launch, stride), message, (site, "the stride")).explaining(*writes)
