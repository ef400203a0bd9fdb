"""The kernels of a CUDA C++ file, as a sketch in Rust.

So one model, and the same launch rules, serve both languages. The sketch has each kernel's parameters, and those
of its statements that say which thread writes what. Anything else becomes a macro call that nothing can see into.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from tree_sitter import Node

from oxide_analyzers.syntax import cpp, cpp_tree, nodes
from oxide_analyzers.syntax.cpp import KernelText
from oxide_analyzers.syntax.parse import Parsed, RefusedError, parse
from oxide_analyzers.text import Derived, Piece, Source, Span

UNREAD = "unread"
"""The argument of the attribute of a kernel whose parameters are not known."""

_RUST_TYPES = {
    "float": "f32",
    "double": "f64",
    "bool": "bool",
    "char": "i8",
    "signed char": "i8",
    "unsigned char": "u8",
    "short": "i16",
    "unsigned short": "u16",
    "int": "i32",
    "unsigned": "u32",
    "size_t": "usize",
    "long": "i64",
    "long long": "i64",
    "unsigned long": "u64",
    "unsigned long long": "u64",
    "ptrdiff_t": "isize",
    **{f"int{bits}_t": f"i{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}_t": f"u{bits}" for bits in (8, 16, 32, 64)},
}
_REGISTERS = {"threadIdx": "thread_idx", "blockIdx": "block_idx", "blockDim": "block_dim", "gridDim": "grid_dim"}
_ARITHMETIC = {"+", "-", "*", "/", "%"}
_LOGIC = {"&&", "||"}
_COMPARISONS = {"<", "<=", ">", ">=", "==", "!="}
_SIDE_EFFECT = re.compile(r"\+\+|--|(?<![=!<>])=(?!=)|[(,]\s*&")
_NOT_INDEXED = re.compile(r"\b(\w+)\b(?!\s*\[)")
_PLAIN_HEAD = b"void k"
_GRID_CONSTANT = b"__grid_constant__"
_MAX_DEPTH = 40


@dataclass(frozen=True, slots=True)
class CppKernel:
    """What is known of a kernel, from the text or from a compiler."""

    name: str
    name_span: Span
    text: KernelText | None
    """Its definition, in a file or in what a macro expands to. None if that is not at hand."""
    is_template: bool
    max_threads: int | None


@dataclass(frozen=True, slots=True)
class WrittenParameter:
    name: str
    element: str | None
    """The Rust name of its type, or of what it points to."""
    is_pointer: bool
    is_constant: bool

    @property
    def in_rust(self) -> str:
        pointer = ""
        if self.is_pointer:
            pointer = "*const " if self.is_constant else "*mut "
        return f"r#{self.name}: {pointer}{self.element or 'Unknown'}"


def as_written(text: KernelText) -> CppKernel:
    return CppKernel(text.name, text.name_span, text, text.is_template, text.max_threads)


def sketch(source: Source, kernels: Sequence[CppKernel], header_paths: Iterable[str] = ()) -> Parsed:
    """It includes the headers, which makes them files of its crate."""
    pieces: list[Piece] = []
    for path in header_paths:
        escaped = re.sub(r'[\\"]', r"\\\g<0>", path)
        pieces.append((f'include!("{escaped}");\n'.encode(), None))
    for kernel in kernels:
        pieces += _sketch_of(kernel)
    parsed = parse(Derived.of(f"{source.path}-kernels", pieces, Span(source.path, 0, 0)))
    return Parsed(parsed.source, parsed.tree, source)


def parameters(text: KernelText) -> tuple[WrittenParameter, ...] | None:
    """None if they do not parse, or if one may be a macro or a pack that stands for several."""
    try:
        declarator = _function(text).child_by_field_name("declarator")
    except RefusedError:
        return None
    listed = declarator and declarator.child_by_field_name("parameters")
    if listed is None:
        return None
    declarations = [node for node in nodes.parts(listed) if nodes.text(node) != "void"]
    if listed.has_error or not all(map(_is_one_parameter, declarations)):
        return None
    return tuple(_parameter(node, index) for index, node in enumerate(declarations))


@lru_cache(maxsize=64)
def _function(text: KernelText) -> Node:
    """Its parameters and body under a plain head, so that macros and attributes in the real one do not matter."""
    written = text.source.data[text.parameters_start : text.end]
    written = written.replace(_GRID_CONSTANT, cpp.blanked(_GRID_CONSTANT))
    return cpp_tree.parse(_PLAIN_HEAD + written).children[0]


def _is_one_parameter(node: Node) -> bool:
    is_macro_call = re.match(r"[A-Z][A-Z_\d]+\s*(?:\(|$)", nodes.text(node))
    return node.type in ("parameter_declaration", "optional_parameter_declaration") and not is_macro_call


def _field_text(node: Node, label: str) -> str:
    child = node.child_by_field_name(label)
    return nodes.text(child) if child else ""


def _rust_type(written: str) -> str | None:
    words = [word for word in written.replace("std::", "").split() if word != "const"]
    without_int = [word for word in words if word != "int"]
    return _RUST_TYPES.get(" ".join(words)) or _RUST_TYPES.get(" ".join(without_int))


def _parameter(node: Node, index: int) -> WrittenParameter:
    declarator = _field_text(node, "declarator")
    words = re.findall(r"(?<![\w\[])[A-Za-z_]\w*", declarator)
    names = [word for word in words if word not in ("const", "volatile") and not word.startswith("__restrict")]
    indirections = declarator.count("*") + declarator.count("[")
    is_plain = indirections <= 1 and "&" not in declarator
    return WrittenParameter(
        name=names[-1] if names else f"arg{index}",
        element=_rust_type(_field_text(node, "type")) if is_plain else None,
        is_pointer=indirections > 0,
        is_constant=re.search(r"\bconst\b", nodes.text(node).partition("*")[0]) is not None,
    )


@lru_cache(maxsize=512)
def _sketch_of(kernel: CppKernel) -> tuple[Piece, ...]:
    written = parameters(kernel.text) if kernel.text else None
    pieces = _head(kernel, written)
    if kernel.text is None or written is None:
        return (*pieces, (b"unknown!(); }\n", kernel.name_span))
    function = _function(kernel.text)
    for statement, rust in _statements(function, written):
        pieces.append((f"{rust}\n".encode(), _place(kernel, *statement.byte_range)))
    pieces.append((b"}\n", _place(kernel, function.end_byte - 1, function.end_byte - 1)))
    return tuple(pieces)


def _head(kernel: CppKernel, written: Sequence[WrittenParameter] | None) -> list[Piece]:
    """The name is in two pieces, so that it maps to all of its place even if that has another length."""
    path, start, end = kernel.name_span.path, kernel.name_span.start, kernel.name_span.end
    attributes = f"#[cuda_cpp::kernel({UNREAD})]" if written is None else "#[cuda_cpp::kernel]"
    if kernel.max_threads is not None:
        attributes += f" #[cuda_cpp::launch_bounds({kernel.max_threads})]"
    generics = "<T>" if kernel.is_template else ""
    listed = ", ".join(parameter.in_rust for parameter in written or ())
    name = kernel.name.encode()
    return [
        (f"{attributes} fn r#".encode() + name[:-1], Span(path, start, start)),
        (name[-1:], Span(path, max(start, end - 1), end)),
        (f"{generics}({listed}) {{\n".encode(), Span(path, end, end)),
    ]


def _place(kernel: CppKernel, start: int, end: int) -> Span:
    """Where a part of the parsed function is in a file. All that a macro has made is at the kernel's name."""
    if kernel.text is None or kernel.text.name_span != kernel.name_span:
        return kernel.name_span
    shift = kernel.text.parameters_start - len(_PLAIN_HEAD)
    return Span(kernel.name_span.path, start + shift, end + shift)


def _statements(function: Node, written: Sequence[WrittenParameter]) -> list[tuple[Node, str]]:
    """Each with its Rust. The stores through a pointer are shown only if all of them can be."""
    body = function.child_by_field_name("body")
    if body is None:
        return [(function, "unknown!();")]
    numbers = {parameter.name for parameter in written if not parameter.is_pointer}
    pointers = {parameter.name for parameter in written if parameter.is_pointer}
    pointers -= set(_NOT_INDEXED.findall(nodes.text(body)))
    trial = _Translator(numbers, pointers)
    if function.has_error:
        return [(body, f"{trial.unknown(body)};")]
    trial.statement(body, depth=0)
    translator = _Translator(numbers, pointers - trial.hidden)
    return [(statement, translator.statement(statement, depth=1)) for statement in nodes.parts(body)]


class _Translator:
    """Turns statements into Rust, following only the numbers and the pointers that it is given."""

    def __init__(self, numbers: set[str], pointers: set[str]) -> None:
        self.hidden: set[str] = set()
        """The names in what it could not translate."""
        self._numbers = set(numbers)
        self._pointers = pointers

    def unknown(self, node: Node) -> str:
        """Code that may change any variable that it names, or return."""
        names = self._followed_names(node)
        self.hidden |= names
        listed = " ".join(f"r#{name}" for name in sorted(names))
        return f"unknown!({listed})"

    def _followed_names(self, node: Node) -> set[str]:
        return set(re.findall(r"\w+", nodes.text(node))) & (self._numbers | self._pointers)

    def statement(self, node: Node, depth: int) -> str:
        kind = node.type if depth < _MAX_DEPTH else ""
        if kind in ("compound_statement", "else_clause"):
            inner = " ".join(self.statement(part, depth + 1) for part in nodes.parts(node))
            return f"{{ {inner} }}"
        if kind == "return_statement":
            return "return;"
        if kind == "if_statement" and (branch := self._branch(node, depth)):
            return branch
        if kind == "expression_statement" and (store := self._store(node, depth)):
            return store
        if kind == "declaration":
            return self._declaration(node, depth)
        return f"{self.unknown(node)};"

    def _branch(self, node: Node, depth: int) -> str | None:
        tests = nodes.parts(nodes.field(node, "condition"))
        if len(tests) != 1:
            return None
        rust = f"if {self._condition(tests[0], depth)} "
        rust += f"{{ {self.statement(nodes.field(node, 'consequence'), depth + 1)} }}"
        if alternative := node.child_by_field_name("alternative"):
            rust += f" else {{ {self.statement(alternative, depth + 1)} }}"
        return rust

    def _store(self, statement: Node, depth: int) -> str | None:
        """For `pointer[index] = value`. Any compound assignment both reads and writes, as `+=` does."""
        assignment = next(iter(nodes.parts(statement)), statement)
        if assignment.type != "assignment_expression":
            return None
        target = nodes.field(assignment, "left")
        pointer = _field_text(target, "argument")
        if target.type != "subscript_expression" or pointer not in self._pointers:
            return None
        indices = nodes.parts(nodes.field(target, "indices"))
        if len(indices) != 1:
            return None
        index = self._integer(indices[0], depth + 1)
        operator = "=" if _field_text(assignment, "operator") == "=" else "+="
        return f"*r#{pointer}.add({index}) {operator} {self._any_value(nodes.field(assignment, 'right'))};"

    def _declaration(self, node: Node, depth: int) -> str:
        bindings = list(self._bindings(node, depth))
        if bindings and all(bindings):
            return " ".join(filter(None, bindings))
        rust = f"{self.unknown(node)};"
        for name in sorted(self._followed_names(node)):  # it may declare any of them anew
            rust += f" let mut r#{name} = unknown();"
        return rust

    def _bindings(self, declaration: Node, depth: int) -> Iterator[str | None]:
        """A `let` for each variable that is a number with a first value, and None for any other."""
        rust_type = _rust_type(_field_text(declaration, "type"))
        is_number = rust_type is not None and "__shared__" not in nodes.text(declaration)
        is_followed = rust_type in ("i32", "u32", "i64", "u64", "isize", "usize")
        for declarator in declaration.children_by_field_name("declarator"):
            name = _field_text(declarator, "declarator")
            value = declarator.child_by_field_name("value")
            if not (is_number and value and name.isidentifier()) or name in self._pointers:
                yield None
                continue
            rust = self._integer(value, depth) if is_followed else self._any_value(value)
            self._numbers.add(name)
            yield f"let mut r#{name} = {rust};"

    def _condition(self, node: Node, depth: int) -> str:
        rust = self._integer(node, depth)
        is_boolean = node.type == "binary_expression" and _field_text(node, "operator") not in _ARITHMETIC
        return rust if is_boolean else f"({rust} != 0)"

    def _any_value(self, node: Node) -> str:
        """A value that we do not follow, of an expression that may still have effects."""
        return self.unknown(node) if _SIDE_EFFECT.search(nodes.text(node)) else "unknown()"

    def _integer(self, node: Node, depth: int) -> str:
        kind = node.type if depth < _MAX_DEPTH else ""
        text = nodes.text(node)
        if kind == "identifier" and text in self._numbers:
            return f"r#{text}"
        if kind == "number_literal" and (number := re.fullmatch(r"(0|[1-9]\d*)[uUlL]*", text)):
            return number[1]
        if kind == "field_expression" and (register := _REGISTERS.get(_field_text(node, "argument"))):
            return f"cuda_std::thread::{register}_{_field_text(node, 'field')}()"
        if kind == "parenthesized_expression":
            return self._integer(nodes.parts(node)[-1], depth + 1)
        if kind == "cast_expression" and _rust_type(_field_text(node, "type")) in nodes.INTEGER_TYPES:
            return self._integer(nodes.field(node, "value"), depth + 1)
        operator = _field_text(node, "operator")
        if kind == "binary_expression" and operator in _ARITHMETIC | _LOGIC | _COMPARISONS:
            translate = self._condition if operator in _LOGIC else self._integer
            left = translate(nodes.field(node, "left"), depth + 1)
            right = translate(nodes.field(node, "right"), depth + 1)
            return f"({left} {operator} {right})"
        return self._any_value(node)
