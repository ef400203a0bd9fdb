"""What the free and associated functions of Rust's own library do."""

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.interpreter import arithmetic, branching, escapes, host_arithmetic, pointers, std_pointers
from oxide_analyzers.flow.interpreter.call_syntax import CallExpression
from oxide_analyzers.flow.interpreter.core import Interpreter
from oxide_analyzers.flow.terms import OpaqueKind, Term
from oxide_analyzers.flow.values import UNIT, FunctionValue, Pointer, Reference, Value, none, some, terms_in
from oxide_analyzers.model import primitives
from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.nodes import FLOAT_TYPES, INTEGER_TYPES, Path

# These go by the last two segments of their paths.
_NEVER_RETURN = (("process", "exit"), ("process", "abort"), ("hint", "unreachable_unchecked"))
_RETURN_THEIR_ARGUMENT = (("hint", "black_box"), ("Arc", "new"), ("Arc", "clone"), ("ptr", "from_mut"))
_CALL_THEIR_ARGUMENT = (("LazyCell", "new"), ("LazyLock", "new"))


def call(interp: Interpreter, call: CallExpression, path: Path) -> Value | None:
    """`path` is the resolved one, in which `std` is called `core`, or else the one that is written."""
    name = path[-1]
    parent = path[-2] if len(path) > 1 else ""
    if name in ("Some", "Ok", "Err") and len(call.arguments) == 1:
        return none() if name == "Err" else some(call.arguments[0])
    if parent in INTEGER_TYPES and call.arguments:
        return _integer_function(interp, call, parent, name)
    if parent in FLOAT_TYPES or path[0] == "libm":
        return _pure_function(interp, call, name)
    if path == ("drop",):
        return UNIT
    if name == "size_of" and (path[0] == "core" or len(path) == 1):
        return _size_of(call)
    if path[0] != "core":
        return None
    if parent == "ptr" and name in ("null", "null_mut") and not interp.on_device:
        return terms.ZERO
    if (parent, name) in _NEVER_RETURN:
        return branching.trap(interp)
    return _core_function(interp, call, parent, name) if call.arguments else None


def _pure_function(interp: Interpreter, call: CallExpression, name: str) -> Term:
    return terms.opaque(name, *[interp.as_term(argument) for argument in call.arguments])


def _integer_function(interp: Interpreter, call: CallExpression, integer_type: str, name: str) -> Value:
    """Such as `u32::from(x)` or `usize::min(a, b)`."""
    first, *others = [interp.as_term(argument) for argument in call.arguments]
    if name == "from":
        return arithmetic.cast(first, integer_type)
    if name == "try_from":
        return some(first) if interp.on_device else host_arithmetic.try_from(first, integer_type)
    return arithmetic.method(first, name, others) or terms.opaque(name, first, *others)


def _size_of(call: CallExpression) -> Term:
    size = primitives.size_of(primitives.scalar_type(call.first_generic_argument))
    return terms.opaque(nodes.text(call.callee)) if size is None else terms.const(size)


def _core_function(interp: Interpreter, call: CallExpression, parent: str, name: str) -> Value | None:
    """One that has arguments."""
    first = call.arguments[0]
    last = call.arguments[-1]
    if (parent, name) in _RETURN_THEIR_ARGUMENT:
        return first
    if (parent, name) in _CALL_THEIR_ARGUMENT and isinstance(first, FunctionValue):
        return first.call([])
    if parent == "cmp" and name in ("min", "max"):
        return arithmetic.method(interp.as_term(first), name, [interp.as_term(last)])
    if (parent, name) == ("mem", "swap") and isinstance(first, Reference) and isinstance(last, Reference):
        return _swap(interp, first, last)
    if name in ("transmute", "transmute_copy"):
        escapes.escape(interp, first)
        return terms.opaque(OpaqueKind.TRANSMUTED, *terms_in(first))
    if parent == "intrinsics" and name.endswith(("f32", "f64")):
        return _pure_function(interp, call, name)
    if isinstance(first, Pointer):
        return _pointer_function(interp, call, parent, name, first)
    return None


def _swap(interp: Interpreter, first: Reference, second: Reference) -> Value:
    first_value = interp.read(first)
    second_value = interp.read(second)
    interp.write(first, second_value)
    interp.write(second, first_value)
    return UNIT


def _pointer_function(
    interp: Interpreter, call: CallExpression, parent: str, name: str, pointer: Pointer
) -> Value | None:
    """One whose first argument is a pointer."""
    if parent == "ptr" and name in std_pointers.WRITES:
        return pointers.store(interp, interp.site(call.node), pointer, call.arguments[-1])
    if parent == "ptr" and name in std_pointers.READS:
        return std_pointers.read(interp, call, pointer, name)
    if parent == "slice" and name in ("from_raw_parts", "from_raw_parts_mut") and not pointer.is_retyped:
        return Pointer(pointer.buffer, pointer.offset, length=interp.as_term(call.arguments[-1]))
    return None
