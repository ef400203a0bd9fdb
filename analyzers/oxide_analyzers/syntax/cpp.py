"""Read CUDA C++ text without a preprocessor: its includes, its kernels as they are written, and its host functions.

Kernels are found by their words and brackets and not in a syntax tree, so macros and half-typed code around one do
no harm. What only a compiler can tell is asked of it elsewhere.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

from oxide_analyzers.text import Source, Span

_COMMENT = rb"//(?:\\\r?\n|[^\n])*+|/\*.*?(?:\*/|\Z)"
_LITERAL = rb'R"(?P<mark>\w*)\(.*?\)(?P=mark)"|"(?:[^"\\\n]|\\.)*+"?|(?<!\w)\'(?:[^\'\\\n]|\\.)++\''
_COMMENT_OR_LITERAL = re.compile(_COMMENT + b"|" + _LITERAL, re.DOTALL)
_DIRECTIVE = rb"^[ \t]*#(?:" + _COMMENT + rb'|"(?:[^"\\\n]|\\.)*+"|\\\r?\n|[^\n])*+'
_NOT_CODE = re.compile(b"|".join([_DIRECTIVE, _COMMENT, _LITERAL]), re.DOTALL | re.MULTILINE)
_BLANKS = bytes(byte if byte in b"\r\n" else ord(" ") for byte in range(256))

_INCLUDE = re.compile(rb'#[ \t]*include[ \t]*(?:"([^"\n]+)"|<([^>\n]+)>)')
_MACRO_FOR_A_HEADER = re.compile(rb'#[ \t]*define[ \t]+\w+[ \t]+"([^"\n]+\.(?:cuh?|h|hpp|inc|inl))"')
_NAME = rb"[A-Za-z_\x80-\xff][\w\x80-\xff]*+"
_TEMPLATE_ARGUMENTS = rb"(?:\s*<[^;{}()]*>)?"
_BEFORE_PARAMETERS = re.compile(_TEMPLATE_ARGUMENTS + rb"\s*\(")
_NAME_OR_PUNCTUATION = re.compile(rb"(" + _NAME + rb")" + _TEMPLATE_ARGUMENTS + rb"\s*\(|[({;}]")
_SPECIFIER = re.compile(rb"__\w+__|noexcept|requires|decltype|__declspec")
_AFTER_PARAMETERS = re.compile(rb"(?:\s*(?:noexcept|requires[^;{}]*|__\w+__\s*\([^;{}]*\)|->\s*void))*+\s*\{")
_BRACKET = {b"(": re.compile(rb"[()]"), b"{": re.compile(rb"[{}]")}
_LAUNCH_BOUNDS = re.compile(rb"__launch_bounds__\s*\(\s*(\d+)\s*[,)]")


@dataclass(frozen=True, slots=True)
class IncludeLine:
    name: str
    is_quoted: bool
    """It is looked for beside the file that includes it, before the include folders."""
    span: Span


@dataclass(frozen=True, slots=True)
class KernelText:
    """The definition of a `__global__` function. The numbers are offsets in its source."""

    source: Source
    name_start: int
    name_end: int
    parameters_start: int
    end: int
    is_template: bool
    max_threads: int | None
    """That of its `__launch_bounds__`, if that is a plain number."""

    @property
    def name(self) -> str:
        return self.source.text(self.name_start, self.name_end)

    @property
    def name_span(self) -> Span:
        return Span(self.source.path, self.name_start, self.name_end)


def blanked(text: bytes) -> bytes:
    """As many spaces, so that offsets and lines stay where they are."""
    return text.translate(_BLANKS)


@lru_cache(maxsize=256)
def code_of(source: Source) -> bytes:
    """Its text with comments, literals and preprocessor directives blanked."""
    return _NOT_CODE.sub(lambda match: blanked(match[0]), source.data)


@lru_cache(maxsize=4096)
def includes(source: Source) -> tuple[IncludeLine, ...]:
    """Those under any `#if`. A macro that stands for a header's name counts too, as `#include` may be given it."""
    lines = []
    for match in _NOT_CODE.finditer(source.data):
        start = match.end() - len(match[0].lstrip())
        named = _INCLUDE.match(source.data, start) or _MACRO_FOR_A_HEADER.match(source.data, start)
        if named is not None:
            name = named[1] or named[2]
            lines.append(IncludeLine(name.decode(), bool(named[1]), Span(source.path, *named.span())))
    return tuple(lines)


def first_mention(source: Source, name: str, within: Span | None = None) -> Span | None:
    """Where a name first stands in the code."""
    code = code_of(source)
    mention = _word(name).search(code, within.start, within.end) if within else _word(name).search(code)
    return Span(source.path, *mention.span()) if mention else None


def _word(name: str) -> re.Pattern[bytes]:
    """The name comes first in the pattern, which makes the search many times faster."""
    literal = re.escape(name.encode())
    return re.compile(literal + rb"(?<![\w$]" + literal + rb")(?![\w$])")


def _after_group(code: bytes, opening: int) -> int | None:
    """The offset after the bracket that closes the one at `opening`."""
    kind = code[opening : opening + 1]
    depth = 0
    for bracket in _BRACKET[kind].finditer(code, opening):
        depth += 1 if bracket[0] == kind else -1
        if depth == 0:
            return bracket.end()
    return None


# Kernels


@lru_cache(maxsize=1024)
def written_kernels(source: Source) -> tuple[KernelText, ...]:
    """Those that have `__global__`, a name and a body in the text itself."""
    code = code_of(source)
    kernels = {}
    for keyword in re.finditer(rb"\b__global__\b", code):
        if head := _function_head(code, keyword.end()):
            kernels[head.start()] = _kernel_text(source, *head.span(1), head.end() - 1)
    return tuple(kernels.values())


def _function_head(code: bytes, position: int) -> re.Match[bytes] | None:
    """The name and the opening bracket of the function that is defined from here on, if it has a plain name."""
    head = None
    while token := _NAME_OR_PUNCTUATION.search(code, position):
        if token[0] == b"{":
            return head
        if token[0] in (b";", b"}"):
            return None
        if token[1] is None:  # as in `NAME(a, b)(float *x)`
            head = None
        elif not _SPECIFIER.fullmatch(token[1]):
            head = token
        end = _after_group(code, token.end() - 1)
        if end is None or b";" in code[token.end() : end]:
            return head  # its parameters are being typed
        position = end
    return None


def definitions_of(source: Source, name: str) -> list[KernelText]:
    """For a name that is known to be a kernel's, also where a macro stands for `__global__`."""
    written = [kernel for kernel in written_kernels(source) if kernel.name == name]
    code = code_of(source)
    for mention in _word(name).finditer(code):
        if any(kernel.name_start == mention.start() for kernel in written):
            continue
        opening = _BEFORE_PARAMETERS.match(code, mention.end())
        closing = opening and _after_group(code, opening.end() - 1)
        if opening and closing and _AFTER_PARAMETERS.match(code, closing):
            written.append(_kernel_text(source, *mention.span(), opening.end() - 1))
    return written


def _kernel_text(source: Source, name_start: int, name_end: int, parameters_start: int) -> KernelText:
    code = code_of(source)
    head_start = max(code.rfind(mark, 0, name_start) for mark in (b";", b"{", b"}")) + 1
    body_start = code.find(b"{", _after_group(code, parameters_start) or parameters_start)
    end = _after_group(code, body_start) if body_start >= 0 else None
    bound = _LAUNCH_BOUNDS.search(code, head_start, max(body_start, name_start))
    return KernelText(
        source,
        name_start,
        name_end,
        parameters_start,
        end or len(code),
        is_template=re.search(rb"\btemplate\s*<", code[head_start:name_start]) is not None,
        max_threads=int(bound[1]) if bound else None,
    )


def makes_kernels_by_macro(source: Source) -> bool:
    """Whether one of its directives has `__global__` in it."""
    if b"__global__" not in source.data:
        return False
    without_comments = _COMMENT_OR_LITERAL.sub(b"", source.data)
    return without_comments.count(b"__global__") > code_of(source).count(b"__global__")


# Macros


def declaration_on(source: Source, line: int) -> Span:
    """The macro call or the definition that starts on a line, from 0, up to where its brackets close."""
    code = code_of(source)
    start = position = source.line_starts[line]
    while True:
        token = re.compile(rb"[({;\n]").search(code, position)
        if token is None or token[0] in (b";", b"\n"):
            return Span(source.path, start, token.start() if token else len(code))
        position = _after_group(code, token.start()) or len(code)
        following = re.compile(rb"\s*(?=[({])").match(code, position)
        if token[0] == b"{":
            return Span(source.path, start, position)
        if following:
            position = following.end()


def one_line(source: Source, span: Span) -> bytes | None:
    """Some code as a macro's argument: without comments and `#pragma` lines. None if it has another directive."""
    text = source.data[span.start : span.end]
    directives = re.findall(rb"(?m)^[ \t]*#[ \t]*(\w*)", _COMMENT_OR_LITERAL.sub(b"", text))
    if set(directives) - {b"pragma"}:
        return None
    kept = _NOT_CODE.sub(lambda match: b" " if match[0].lstrip().startswith((b"#", b"/")) else match[0], text)
    return b" ".join(kept.splitlines())
