"""Lowering tells functions apart exactly, and says so when rustc's IR is not as it expects."""

import pytest

from oxide_lsp.compile.embedded import ir, lower
from oxide_lsp.compile.embedded.source import Inputs
from oxide_lsp.compile.result import BuildPurpose
from oxide_lsp.errors import ToolError

GATHER = """
    use cuda_device::*;
    #[inline(never)] fn gather_one(x: &[u32], at: usize) -> u32 { x[at] }
    mod helpers {
        #[inline(never)] pub fn gather(x: &[u32], at: usize) -> u32 { x[at] + 1 }
    }
    #[kernel(unchecked_indexing)]
    pub unsafe fn gather(to: *mut u32, x: &[u32], at: usize) { *to = x[at + 7] + HELPER; }
"""


@pytest.mark.parametrize("helper", ["gather_one(x, at)", "helpers::gather(x, at)"])
async def test_unchecked_indexing_leaves_a_helper_with_a_like_name_checked(compile_, helper):
    ptx = (await compile_(GATHER.replace("HELPER", helper))).only.ptx
    helper_code, kernel_code = sorted(ptx.split("\n}"), key=lambda code: ".entry" in code)[::2]
    assert "trap" in helper_code and "trap" not in kernel_code


@pytest.mark.parametrize(("value", "is_checked"), [("1", False), ("0", True)])
async def test_unchecked_indexing_for_the_whole_build_reaches_helpers(compile_, value, is_checked):
    config = {".cargo/cuda-oxide.toml": f'[env]\nCUDA_OXIDE_UNCHECKED_INDEXING = "{value}"'}
    ptx = (await compile_(GATHER.replace("HELPER", "gather_one(x, at)"), config)).only.ptx
    assert ("trap" in ptx) == is_checked


@pytest.mark.parametrize(
    ("text", "expected"),
    [("\ndefine void @f()\n{\n  ret void\n}", "every function"), ("\ndeclare void @f() #3", "a function's attributes")],
)
def test_a_function_that_cannot_be_read_is_an_error(text, expected):
    with pytest.raises(ToolError, match=f"cannot find {expected}"):
        ir.parse(text)


def test_a_layout_or_a_parameter_that_cannot_be_read_is_never_guessed():
    def lowered(text):
        wanted = lower.Wanted("__oxide_entry_k", "k", "k", ("x",), ("main.rs", 0), 0, True)
        return lower.lower_all(Inputs((text,), {}, {}, {}, fuse=True, purpose=BuildPurpose.OPTIMISED), [wanted])

    shim = "\ndefine void @__oxide_entry_k(ptr %table) {\n  ret void\n}"
    assert "cannot find the type of `x`" in lowered(shim)[0]
    layout_of_u32 = "\ndefine i64 @_RINvC7___oxide6layoutmE() {\n  ret i64 %computed\n}"
    with pytest.raises(ToolError, match="cannot find the size of a type"):
        lowered(shim + layout_of_u32)
