"""Apply a rule about compiled code to PTX that is written out, with no compiler."""

import textwrap

from oxide_analyzers.ptx import parser
from oxide_analyzers.rules import COSTS
from oxide_analyzers.rules.compiled import CompiledKernel

_START = """.version 8.0
.target sm_80
.address_size 64
.global .b8 __cudart_i2opi_f[24];
.entry k() {
.reg .pred %p<4>; .reg .b32 %r<9>; .reg .b64 %rd<9>; .reg .f32 %f<9>; .reg .f64 %fd<9>;
"""


def hints(rule, body, parameter_types=("f32",), stack_bytes=0):
    """The lines of Rust that get a hint. A line of the body has the Rust that it comes from as its comment."""
    lines = (_START + textwrap.dedent(body) + "\nret;\n}").split("\n")
    rust_of_line = [line.partition("// ")[2] for line in lines]
    origins = tuple((("k.rs", rust_of_line.index(rust)),) if rust else () for rust in rust_of_line)
    module = parser.parse("\n".join(lines))
    kernel = CompiledKernel(module, origins, lambda origin: rust_of_line[origin[1]], parameter_types, stack_bytes)
    return [rust_of_line[hint.instruction.line] for hint in COSTS[rule].check(kernel)]
