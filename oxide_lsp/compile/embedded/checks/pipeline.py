"""The steps from a lowered module to the PTX for checks."""

import re
from collections.abc import Callable

from oxide_analyzers.ptx import listing
from oxide_analyzers.ptx.listing import PtxListing
from oxide_lsp.compile.embedded import ir, maths
from oxide_lsp.compile.embedded.checks import alignment, copies, indexing, memory, promises, tables
from oxide_lsp.compile.embedded.checks.call_stacks import CallStacks
from oxide_lsp.compile.embedded.llvm_protocol import Llvm, LlvmPass, LlvmTarget

_TO_REGISTERS = (LlvmPass.ALWAYS_INLINE, LlvmPass.GLOBAL_DCE, LlvmPass.SROA)
# None of these copies a barrier, joins the arms of a branch or unrolls a loop.
_TIDYING = (
    LlvmPass.SCCP,
    LlvmPass.JUMP_THREADING,
    LlvmPass.INST_COMBINE,
    LlvmPass.JUMP_THREADING,
    LlvmPass.ADCE,
    LlvmPass.SIMPLIFY_CFG,
    LlvmPass.INST_COMBINE,
    LlvmPass.SIMPLIFY_CFG,
    LlvmPass.GLOBAL_DCE,
)
_UNROLLING = (LlvmPass.LOOP_UNROLL, LlvmPass.INST_COMBINE)
# A round may uncover a constant index, whose array the next one moves to registers.
_MAX_ROUNDS = 6

_FUNCTION = re.compile(r"^(?P<header>define .*) \{\n(?P<body>(?:\n|[^}].*\n)*+)\}", re.MULTILINE)
_NAMED_TYPE = re.compile(r"^(%.*) = type (.*)", re.MULTILINE)
_MATHS_DECLARATION = re.compile(rf"^declare [^@\n]*@{maths.PREFIX}.*\n", re.MULTILINE)
_END_OF_ATTRIBUTES = re.compile(r"(?= !dbg !\d+$)|$")


def emit(llvm: Llvm, module: str, maths_functions: str, maths_declarations: str, target: LlvmTarget) -> PtxListing:
    """The functions of libdevice are nobody's fault, so they are linked in once the user's accesses are kept."""
    module = indexing.with_overrun_constants_hidden(module)
    module = _with_each_function(module, _without_promises)
    module = _in_registers(llvm, f"{module}\n{maths_declarations}\n{indexing.DECLARATION}", target)
    module = _with_memory_kept(module)
    module = llvm.transform(module, target, _TIDYING)
    if tables.reads_table(module):
        module = llvm.transform(module, target, _UNROLLING)
        module = llvm.transform(tables.with_elements_foldable(module), target, _TIDYING)
    module = _with_each_function(module, lambda header, body: (header, alignment.with_joined_accesses(body)))
    call_stacks = CallStacks(module)
    module = _MATHS_DECLARATION.sub("", call_stacks.module) + maths_functions
    ptx = llvm.emit(module, target, level=0)
    ptx = memory.with_locals_in_functions(memory.with_plain_accesses(ptx))
    return call_stacks.restored(listing.without_line_tables(ptx))


def _with_each_function(module: str, rewrite: Callable[[str, str], tuple[str, str]]) -> str:
    def rewritten(function: re.Match[str]) -> str:
        header, body = rewrite(function["header"], function["body"])
        return f"{header} {{\n{body}}}"

    return _FUNCTION.sub(rewritten, module)


def _without_promises(header: str, body: str) -> tuple[str, str]:
    """The entry keeps its promise that a slice is not at null, which the host does hold to."""
    if "ptx_kernel" not in header:
        header = promises.without_value_promises(header)
        body = indexing.hidden(body)
    header = _END_OF_ATTRIBUTES.sub(" null_pointer_is_valid", header, count=1)
    return header, promises.without_dead_ends(promises.without_promises(body))


def _in_registers(llvm: Llvm, module: str, target: LlvmTarget) -> str:
    """With all calls inlined, and only those variables in memory that must be."""
    types = dict(_NAMED_TYPE.findall(module))
    for _ in range(_MAX_ROUNDS):
        transformed = llvm.transform(module, target, _TO_REGISTERS)
        module = _with_each_function(
            transformed, lambda header, body: (header, indexing.with_safe_indices_shown(body, types))
        )
        if module == transformed:
            break
    return module


def _with_memory_kept(module: str) -> str:
    constants = memory.constants_in(module)
    sizes = ir.sizes_of_constants(module)
    local_arrays = memory.LocalArrays(module)

    def kept(header: str, body: str) -> tuple[str, str]:
        body = memory.without_lifetimes(body)
        body = copies.without_copies_of_padding(body)
        body = copies.without_copies_of_constants(body, sizes)
        body = indexing.with_all_indices_shown(body)
        body = indexing.with_elements_not_null(body)
        body = promises.without_undefined_values(body)
        body = local_arrays.separated(body)
        return header, memory.with_accesses_kept(header, body, constants)

    return "\n".join([_with_each_function(module, kept), *local_arrays.definitions, ""])
