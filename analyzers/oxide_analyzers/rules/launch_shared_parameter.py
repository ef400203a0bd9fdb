from collections.abc import Iterator

from tree_sitter import Node

from oxide_analyzers.model.dialect import KernelToolchain, Meaning
from oxide_analyzers.model.names import Resolver, Space
from oxide_analyzers.model.program import Item, Scope
from oxide_analyzers.rules.context import RuleContext
from oxide_analyzers.rules.findings import Finding, error_if, finding
from oxide_analyzers.rules.rule import rule
from oxide_analyzers.syntax import nodes

_SHARED_TYPES = {Meaning.SHARED_ARRAY: "SharedArray", Meaning.SHARED_BARRIER: "Barrier"}
# In code that does not compile, an alias may name itself.
_MAX_ALIASES = 8


@rule("launch-shared-parameter")
def launch_shared_parameter(context: RuleContext) -> Iterator[Finding]:
    """A kernel's parameter points to a type that lives in shared memory.

    cuda-oxide takes any pointer or reference to a `Barrier` or a `SharedArray` for an address in
    shared memory. The host has no such address to pass, and the driver refuses the kernel. Declare
    it as a `static mut` in the kernel. A helper may take a pointer to it. For a kernel with no
    launch, which may only be there to be compiled, it is a warning.

    ```rust bad
    use cuda_device::*;

    #[kernel]
    pub unsafe fn prepare(gate: *mut Barrier) {
        if thread::threadIdx_x() == 0 {
            unsafe { barrier::mbarrier_init(gate, thread::blockDim_x()) };
        }
    }
    ```

    ```rust good
    use cuda_device::*;

    #[kernel]
    pub fn prepare() {
        static mut GATE: Barrier = Barrier::UNINIT;
        if thread::threadIdx_x() == 0 {
            unsafe { barrier::mbarrier_init(&raw mut GATE, thread::blockDim_x()) };
        }
    }
    ```
    """
    kernel = context.kernel
    if kernel.toolchain is not KernelToolchain.CUDA_OXIDE:
        return
    resolver = Resolver(context.program)
    for name, parameter in zip(kernel.parameter_names, kernel.parameters, strict=False):
        written_type = nodes.field(parameter, "type")
        if shared_type := _shared_pointee(resolver, kernel.item.scope, written_type):
            message = f"`{name}` points to a `{shared_type}`, which is in shared memory, so the driver refuses "
            message += f"`{context.name}`; declare it as a `static mut` in the kernel"
            yield finding(error_if(bool(context.launches)), kernel.item.site(written_type), message)


def _shared_pointee(resolver: Resolver, scope: Scope, written_type: Node) -> str | None:
    """The name of the type in shared memory that a type points to, if it does."""
    scope, pointer = _without_aliases(resolver, scope, written_type)
    if pointer.type not in ("pointer_type", "reference_type"):
        return None
    scope, pointee = _without_aliases(resolver, scope, nodes.field(pointer, "type"))
    meaning = resolver.meaning(scope, nodes.path_of(pointee), Space.TYPE)
    return None if meaning is None else _SHARED_TYPES.get(meaning)


def _without_aliases(resolver: Resolver, scope: Scope, written_type: Node) -> tuple[Scope, Node]:
    for _ in range(_MAX_ALIASES):
        alias = resolver.resolve(scope, nodes.path_of(written_type), Space.TYPE)
        if not isinstance(alias, Item) or alias.kind != "type_item":
            break
        scope = alias.scope
        written_type = nodes.field(alias.node, "type")
    return scope, written_type
