"""The `__global__` functions of a CUDA C++ file, as a sketch in Rust.

So one model, and the same launch rules, serve both languages. The sketch has each kernel's parameters, and those
of its statements that say which thread writes what. Anything else becomes a macro call that nothing can see into.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import tree_sitter_cuda
from tree_sitter import Language, Node, Parser

from oxide_analyzers.syntax.parse import Parsed, check_nesting, parse
from oxide_analyzers.text import Derived, Piece, Source, Span

CUDA = Language(tree_sitter_cuda.language())
_TYPES = {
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
    **{f"{sign}int{bits}_t": f"{sign or 'i'}{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
}
_REGISTERS = {"threadIdx": "thread_idx", "blockIdx": "block_idx", "blockDim": "block_dim", "gridDim": "grid_dim"}
_OPERATORS = {"+", "-", "*", "/", "%", "<", "<=", ">", ">=", "==", "!=", "&&", "||"}
_HOLDERS = ("namespace_definition", "linkage_specification", "declaration_list", "template_declaration", "ERROR")
_MAX_DEPTH = 40


@dataclass(frozen=True, slots=True)
class Parameter:
    name: str
    written: str
    element: str | None
    """The Rust name of its type, or of what it points to."""
    is_pointer: bool
    is_constant: bool


@dataclass(frozen=True, slots=True)
class Global:
    name: Node
    node: Node
    parameters: tuple[Parameter, ...]
    is_template: bool


def _text(node: Node | None) -> str:
    return (node.text or b"").decode() if node else ""


def _head(function: Node) -> str:
    body = function.child_by_field_name("body")
    return (function.text or b"")[: (body.start_byte if body else function.end_byte) - function.start_byte].decode()


def functions(source: Source) -> Iterator[Node]:
    """Its definitions outside classes, in order."""
    check_nesting(source.data)
    stack = [Parser(CUDA).parse(source.data).root_node]
    while stack:
        node = stack.pop()
        if node.type == "function_definition":
            yield node
        elif node.parent is None or node.type in _HOLDERS or node.type.startswith("preproc_"):
            stack += reversed(node.named_children)


def is_host(function: Node) -> bool:
    """A word in capitals may be a macro for `__device__`."""
    return not re.search(r"__global__|__device__|\bconstexpr\b|\b[A-Z][A-Z_]{3,}\b(?=[^(]*\()", _head(function))


def _type(node: Node | None) -> str | None:
    words = [word for word in _text(node).replace("std::", "").split() if word != "const"]
    return _TYPES.get(" ".join(words)) or _TYPES.get(" ".join(word for word in words if word != "int"))


def _parameter(node: Node, number: int) -> Parameter:
    declarator, written = node.child_by_field_name("declarator"), " ".join(_text(node).split())
    shape = _text(declarator)
    names = [word for word in re.findall(r"(?<![\w\[])[A-Za-z_]\w*", shape) if not word.startswith(("__", "const"))]
    depth = shape.count("*") + shape.count("[")
    element = _type(node.child_by_field_name("type")) if depth <= 1 and "&" not in shape else None
    is_constant = bool(re.search(r"\bconst\b", written.partition("*")[0]))
    return Parameter(names[-1] if names else f"arg{number}", written, element, depth > 0, is_constant)


def kernels(source: Source) -> Iterator[Global]:
    for node in (node for node in functions(source) if "__global__" in _head(node)):
        declarator = node.child_by_field_name("declarator")
        name, listed = (declarator and declarator.child_by_field_name(one) for one in ("declarator", "parameters"))
        if name and listed and name.type == "identifier":
            own = [one for one in listed.named_children if "parameter" in one.type and _text(one) != "void"]
            is_template = node.parent is not None and node.parent.type == "template_declaration"
            yield Global(name, node, tuple(_parameter(one, at) for at, one in enumerate(own)), is_template)


def sketch(source: Source) -> Parsed:
    pieces = [piece for one in kernels(source) for piece in _sketched(source.path, one)]
    found = parse(Derived.of(f"{source.path}-kernels", pieces, Span(source.path, 0, 0)))
    return Parsed(found.source, found.tree, source)


def _sketched(path: str, kernel: Global) -> list[Piece]:
    """The stores through a pointer are shown only if all of them can be."""
    body = _text(kernel.node.child_by_field_name("body"))
    pointers = {one.name for one in kernel.parameters if one.is_pointer} - set(re.findall(r"\b(\w+)\b(?!\s*\[)", body))
    pieces = list((first := _Sketcher(path, kernel, pointers)).function())
    return list(_Sketcher(path, kernel, pointers - first.hidden).function()) if pointers & first.hidden else pieces


class _Sketcher:
    def __init__(self, path: str, kernel: Global, pointers: set[str]) -> None:
        self._path, self._kernel, self._pointers = path, kernel, pointers
        self.hidden: set[str] = set()
        """The names in what it could not translate."""
        self._numbers = {one.name for one in kernel.parameters if not one.is_pointer}

    def _at(self, text: str, start: int, end: int | None = None) -> Piece:
        return text.encode(), Span(self._path, start, start if end is None else end)

    def function(self) -> Iterator[Piece]:
        kernel, node = self._kernel, self._kernel.node
        bound = re.search(r"__launch_bounds__\s*\(\s*(\d+)\s*[,)]", _head(node))
        limit = f"#[cuda_cpp::launch_bounds({bound[1]})] " if bound else ""
        yield self._at(f"#[cuda_cpp::kernel] {limit}fn ", node.start_byte)
        yield self._at("r#", kernel.name.start_byte)
        yield self._at(_text(kernel.name), *kernel.name.byte_range)
        listed = (
            f"r#{one.name}: {'*const ' * one.is_pointer if one.is_constant else '*mut ' * one.is_pointer}"
            f"{one.element or 'Unknown'}"
            for one in kernel.parameters
        )
        yield self._at(f"{'<T>' * kernel.is_template}({', '.join(listed)}) {{\n", kernel.name.end_byte)
        body = node.child_by_field_name("body")
        for statement in (one for one in (body.named_children if body else ()) if one.type != "comment"):
            text = self._unknown(statement) + ";" if node.has_error else self._statement(statement, 0)
            yield self._at(f"{text}\n", *statement.byte_range)
        yield self._at("}\n", node.end_byte - 1)

    def _unknown(self, node: Node) -> str:
        """It may change any variable that it names, or return."""
        self.hidden |= self._named(node)
        return f"unknown!({' '.join(f'r#{word}' for word in sorted(self._named(node)))})"

    def _named(self, node: Node) -> set[str]:
        return set(re.findall(r"\w+", _text(node))) & (self._numbers | self._pointers)

    def _statement(self, node: Node, depth: int) -> str:
        field, parts = node.child_by_field_name, [one for one in node.named_children if one.type != "comment"]
        kind = node.type if depth < _MAX_DEPTH else ""
        if kind in ("compound_statement", "else_clause"):
            return f"{{ {' '.join(self._statement(one, depth + 1) for one in parts)} }}"
        if kind == "return_statement":
            return "return;"
        if kind == "if_statement" and (test := field("condition")) and len(test.named_children) == 1:
            arms = (self._statement(arm, depth + 1) for arm in (field("consequence"), field("alternative")) if arm)
            return f"if {self._test(test.named_children[0], depth)} " + " else ".join(f"{{ {arm} }}" for arm in arms)
        if kind == "declaration" and (lets := list(self._declared(node, depth))) and all(lets):
            return " ".join(lets)
        if kind == "expression_statement" and parts and parts[0].type == "assignment_expression":
            left, operator, right = (parts[0].child_by_field_name(one) for one in ("left", "operator", "right"))
            if left and right and (place := self._element(left, depth)):
                return f"{place} {'=' if _text(operator) == '=' else '+='} {self._any(right, depth)};"
        declared = self._named(node) if kind == "declaration" else ()
        return f"{self._unknown(node)};" + "".join(f" let mut r#{name} = unknown();" for name in sorted(declared))

    def _declared(self, node: Node, depth: int) -> Iterator[str]:
        kind = _type(node.child_by_field_name("type")) if "__shared__" not in _text(node) else None
        for one in node.children_by_field_name("declarator"):
            name, value = one.child_by_field_name("declarator"), one.child_by_field_name("value")
            if kind and name and value and name.type == "identifier" and _text(name) not in self._pointers:
                is_whole = kind[0] in "iu" and not kind.endswith(("8", "16"))
                made = self._value(value, depth) if is_whole else self._any(value, depth)
                self._numbers.add(_text(name))
                yield f"let mut r#{_text(name)} = {made};"
            else:
                yield ""

    def _element(self, node: Node, depth: int) -> str | None:
        base, index = node.child_by_field_name("argument"), node.child_by_field_name("indices")
        if node.type == "subscript_expression" and _text(base) in self._pointers and index and index.named_children:
            return f"*r#{_text(base)}.add({self._value(index.named_children[0], depth + 1)})"
        return None

    def _test(self, node: Node, depth: int) -> str:
        is_boolean = node.type == "binary_expression" and _text(node.child_by_field_name("operator")) not in "+-*/%"
        return self._value(node, depth) if is_boolean else f"({self._value(node, depth)} != 0)"

    def _any(self, node: Node, depth: int) -> str:
        """A value that we do not follow, of an expression that may still have effects."""
        has_effects = re.search(r"\+\+|--|(?<![=!<>])=(?!=)|[(,]\s*&", _text(node))
        return self._unknown(node) if has_effects else "unknown()"

    def _value(self, node: Node, depth: int) -> str:
        field, text = node.child_by_field_name, _text(node)
        kind = node.type if depth < _MAX_DEPTH else ""
        if kind == "identifier" and text in self._numbers:
            return f"r#{text}"
        if kind == "number_literal" and (number := re.fullmatch(r"(0|[1-9]\d*)[uUlL]*", text)):
            return number[1]
        if kind == "field_expression" and _text(field("argument")) in _REGISTERS:
            return f"cuda_std::thread::{_REGISTERS[_text(field('argument'))]}_{_text(field('field'))}()"
        inner = field("value") if kind == "cast_expression" and (_type(field("type")) or "f")[0] in "iu" else None
        if inner := (node.named_children[-1] if kind == "parenthesized_expression" else inner):
            return self._value(inner, depth + 1)
        left, operator, right = field("left"), _text(field("operator")), field("right")
        if kind == "binary_expression" and left and right and operator in _OPERATORS:
            side = self._test if operator in ("&&", "||") else self._value
            return f"({side(left, depth + 1)} {operator} {side(right, depth + 1)})"
        return self._any(node, depth)
