import struct

import pytest

from oxide_analyzers.emulator.findings import FailedAssertion
from tests.analyzers.emulator.kernels import findings, kernel, output, run, threads


def constant(name, data):
    return f".global .align 8 .b8 {name}[{len(data)}] = {{{', '.join(map(str, data))}}};"


def printing(template, arguments="", declarations="", **settings):
    """A launch that prints, and leaves what `vprintf` returned in `out`."""
    body = """{ .param .b64 text; .param .b64 values; .param .b32 count;
        mov.u64 %rd1, template; st.param.b64 [text], %rd1; mov.u64 %rd1, arguments; st.param.b64 [values], %rd1;
        call (count), vprintf, (text, values); ld.param.b32 %r1, [count]; } st.global.u32 [%cell], %r1;"""
    declarations += constant("template", template.encode() + b"\0") + (arguments or constant("arguments", b"\0"))
    return run(kernel(body, declarations), **settings)


@pytest.mark.parametrize(
    ("template", "layout", "values", "printed"),
    [
        ("%d %u %lld", "iIq", (-1, 2**32 - 1, -(2**40)), "-1 4294967295 -1099511627776"),
        ("%c %5.2f|%-4x|%#o", "idII", (65, 1.5, 255, 8), "A  1.50|ff  |010"),
        ("%*.*e %a", "iidd", (9, 1, 250.0, 0.5), "  2.5e+02 0x1.0000000000000p-1"),
        ("größe 100%% %p %y", "Q", (4096,), "größe 100% 0x1000 %y"),
    ],
)
def test_printf_formats_like_c(template, layout, values, printed):
    result = printing(template, constant("arguments", struct.pack(layout, *values)), threads=1)
    assert result.printed == printed and output(result) == [len(values)]


def test_a_string_is_printed_by_each_thread():
    pointer = ".global .b8 arguments[8] = {" + ", ".join(f"0xFF{'00' * n}(generic(word))" for n in range(8)) + "};"
    assert printing("%3s,", pointer, constant("word", b"hi\0"), threads=2).printed == " hi, hi,"


def test_a_failed_assertion_has_its_text():
    body = """setp.ge.u32 %p1, %thread, 2; { .param .b64 text; mov.u64 %rd1, condition; st.param.b64 [text], %rd1;
        @%p1 call __assertfail, (text); }"""
    (finding,) = findings(body, constant("condition", b"i < 2\0"))
    assert isinstance(finding, FailedAssertion) and finding.condition == "i < 2" and threads(finding) == [(0, 2)]
