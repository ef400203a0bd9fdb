import json

from tests.cli.test_commands import oxide

CUDA = """
extern "C" __global__ void spread(int *out, int step) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i * step] = i;
}
"""
PTX = """.version 8.0
.target sm_80
.address_size 64
.visible .entry rotate(.param .u64 data) {
    .reg .b32 %r<3>;
    .reg .b64 %rd<4>;
    ld.param.u64 %rd1, [data];
    mov.u32 %r1, %tid.x;
    mul.wide.u32 %rd2, %r1, 4;
    add.s64 %rd3, %rd1, %rd2;
    ld.global.u32 %r2, [%rd3+4];
    bar.sync 0;
    st.global.u32 [%rd3], %r2;
    ret;
}
"""


def proved(*arguments):
    done = oxide("prove", *arguments, "--format", "json")
    (kernel,) = json.loads(done.stdout)["kernels"]
    return done.returncode, kernel


def test_rust():
    done = oxide("prove", "examples/reduction.rs")
    assert done.returncode == 0 and done.stdout.startswith("block_sum: proved\n  races: proved\n  bounds: proved")
    status, kernel = proved("examples/reduction.rs", "--block", "512")
    assert status == 1 and "`PARTIAL[256]`, which has 256 elements" in kernel["bounds"]["message"]


def test_cuda_with_a_precondition(tmp_path):
    (file := tmp_path / "my kérnel.cu").write_text(CUDA)
    status, kernel = proved(file)
    assert (status, kernel["races"]["witness"]["args"]) == (1, {"p1": 0})
    assert {(place["file"], place["line"]) for place in kernel["races"]["places"]} == {(str(file), 4)}
    status, kernel = proved(file, "--assume", "p1 > 0")
    assert status == 0 and "`p1 > 0`" in kernel["races"]["assumptions"]
    assert proved(file, "--assume", "p1 > 0 && p1 < 0")[0] == 2
    done = oxide("prove", file, "--assume", "stride > 0")
    assert done.returncode == 2 and "`stride` is not an input of the kernel; there is: p0, p1" in done.stderr
    done = oxide("prove", file, "--assume", "p1 >")
    assert done.returncode == 2 and "`p1 >` is not a condition" in done.stderr


def test_ptx_as_users_save_it(tmp_path):
    file = tmp_path / "rotate.ptx"
    file.write_bytes(b"\xef\xbb\xbf" + PTX.replace("bar.sync 0;", "").replace("\n", "\r\n").encode())
    status, kernel = proved(file)
    assert status == 1 and {place["line"] for place in kernel["races"]["places"]} == {11, 13}
    file.write_text(PTX)
    status, kernel = proved(file)
    assert (status, kernel["races"]["verdict"], kernel["races"]["holds_if"]) == (2, "unknown", "its grid is 1")
    assert proved(file, "--grid", "1")[0] == 0
    file.write_text(PTX.replace("bar.sync 0;", "discard.global.L2 [%rd3], 128;"))
    status, kernel = proved(file)
    assert (status, kernel["races"]["message"]) == (2, "`discard.global.L2` is not modelled")
