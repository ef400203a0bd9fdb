from collections.abc import Iterator

from oxide_analyzers.flow.trace import HiddenBy
from oxide_analyzers.model.dialect import Generation
from oxide_analyzers.rules.context import RuleContext, add_attribute
from oxide_analyzers.rules.findings import Finding, call_note, error
from oxide_analyzers.rules.rule import rule

_REASONS = {
    HiddenBy.HELPER: "its function has no `#[device]`",
    HiddenBy.MACRO: "it is inside another macro",
    HiddenBy.ALIAS: "it goes by another name",
}


@rule("disjoint-unrewritten-index")
def disjoint_unrewritten_index(context: RuleContext) -> Iterator[Finding]:
    """An index function is called where the kernel macros do not rewrite it.

    From cuda-oxide v0.2 on, `index_1d` and the like are stubs that panic, and `#[kernel]` and
    `#[device]` replace each call that they see under its own name. They do not see a plain helper,
    a renamed import, or the inside of another macro. Add `#[device]`, or make the index in the
    kernel and pass it on.

    ```rust bad
    use cuda_device::*;

    fn own_position() -> usize {
        thread::index_1d().get()
    }

    #[cuda_module]
    mod kernels {
        use super::*;

        #[kernel]
        pub unsafe fn clear(out: *mut f32) {
            unsafe { *out.add(own_position()) = 0.0 };
        }
    }
    ```

    ```rust good
    use cuda_device::*;

    #[device]
    fn own_position() -> usize {
        thread::index_1d().get()
    }

    #[cuda_module]
    mod kernels {
        use super::*;

        #[kernel]
        pub unsafe fn clear(out: *mut f32) {
            unsafe { *out.add(own_position()) = 0.0 };
        }
    }
    ```
    """
    if Generation.V0_1 in context.generations:
        return
    for call in context.trace.index_calls:
        if call.hidden_by is None:
            continue
        message = f"the kernel macros do not rewrite this call, because {_REASONS[call.hidden_by]}, so it panics"
        report = error(call.index.site, message, call_note(call.reach))
        function = context.program.items.get(call.function)
        if call.hidden_by is HiddenBy.HELPER and function is not None and function.owner is None:
            report = report.with_fix("Add `#[device]`", [add_attribute(function, "#[cuda_device::device]")])
        yield report
