from collections.abc import Iterator

from oxide_analyzers.model.dialect import Generation
from oxide_analyzers.rules.base import Finding, RuleContext, error, rule

_REASONS = {
    "helper": "its function has no `#[device]`",
    "macro": "it is inside another macro",
    "alias": "it goes by another name",
}


@rule("disjoint-unrewritten-index")
def disjoint_unrewritten_index(subject: RuleContext) -> Iterator[Finding]:
    """An index function is called where the kernel macros do not rewrite it.

    From cuda-oxide v0.2 on, `index_1d` and its kin are stubs that panic, and `#[kernel]` and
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
    for made in subject.trace.indices if Generation.V0_1 not in subject.generations else ():
        if made.unrewritten is not None:
            message = f"the kernel macros do not rewrite this call, because {_REASONS[made.unrewritten]}, so it panics"
            found = error(
                made.index.site, message, (next(iter(made.reach.calls), None), "reached from the kernel by this call")
            )
            item = subject.program.items.get(made.function)
            if made.unrewritten == "helper" and item is not None and item.owner is None:
                found = found.fixed_by("Add `#[device]`", subject.added_attribute(item.key, "#[cuda_device::device]"))
            yield found
