"""Take out of a module what rustc promises LLVM, since a faulty kernel breaks those promises."""

import re

from oxide_lsp.compile.embedded import ir

_ASSUMPTION = re.compile(r"^ *(?:tail )?call void @llvm\.assume\(.*\n", re.MULTILINE)
_POISON_FLAGS = re.compile(
    r"((?:= |\(| )(?:add|sub|mul|shl|[al]shr|[su]div|or|trunc|zext|uitofp|icmp|getelementptr))"
    r"(?: (?:nuw|nsw|nusw|exact|disjoint|nneg|samesign|inbounds))+(?= )"
)
_VALUE_PROMISE = re.compile(
    r" (?:noundef|nonnull|writable|writeonly|dead_on_unwind|dead_on_return"
    r"|(?:dereferenceable|dereferenceable_or_null|range|nofpclass)\([^()]*\))(?=[ ,)])"
)
_DEAD_END = re.compile(rf"^({ir.NAME}):.*\n(?:\s*call void @llvm\.lifetime\..*\n)*\s*unreachable\b", re.MULTILINE)
_TWO_WAY_BRANCH = re.compile(rf"\bbr i1 [^,]+, label %({ir.NAME}), label %({ir.NAME})")
_SWITCH = re.compile(rf"(?P<head>\bswitch \w+ [^,]+, label %)(?P<default>{ir.NAME}) \[(?P<cases>[^]]*)\]")
_CASE = re.compile(rf"\w+ \S+, label %({ir.NAME})")
_UNREACHABLE = re.compile(r"^ *unreachable\b(.*)", re.MULTILINE)
_UNDEFINED_VALUE = re.compile(r"(?<= )undef(?=[, )]|$)")
_SCALAR_TYPE = "i1|i8|i16|i32|i64|ptr|float|double"
_SCALAR_PHI = re.compile(rf"= phi ({_SCALAR_TYPE}) .*\bundef\b.*")
_TYPED_UNDEFINED_VALUE = re.compile(rf"(?<=[ (])({_SCALAR_TYPE}) undef\b")
_ENTRY_LABEL = re.compile(rf"\A(?:{ir.NAME}:.*\n)?")
_UNSET_VALUES = """\
  %unset.i64 = call i64 asm "", "=l"() nounwind willreturn memory(none)
  %unset.i32 = trunc i64 %unset.i64 to i32
  %unset.i16 = trunc i64 %unset.i64 to i16
  %unset.i8 = trunc i64 %unset.i64 to i8
  %unset.i1 = trunc i64 %unset.i64 to i1
  %unset.ptr = inttoptr i64 %unset.i64 to ptr
  %unset.float = bitcast i32 %unset.i32 to float
  %unset.double = bitcast i64 %unset.i64 to double
"""


def without_promises(body: str) -> str:
    """A function's instructions, in which arithmetic wraps, any pointer may be null, and nothing is assumed."""
    body = _ASSUMPTION.sub("", body)
    body = _POISON_FLAGS.sub(r"\1", body)
    return without_value_promises(body)


def without_value_promises(text: str) -> str:
    """Parameters or instructions, without `nonnull`, `range` and their like."""
    return _VALUE_PROMISE.sub("", text)


def without_undefined_values(body: str) -> str:
    """Gives each `undef` the value of a register that nothing sets. LLVM would pick whichever value saves it work."""
    if " undef" not in body:
        return body
    body = _SCALAR_PHI.sub(lambda phi: _UNDEFINED_VALUE.sub(f"%unset.{phi[1]}", phi[0]), body)
    body = _TYPED_UNDEFINED_VALUE.sub(r"\1 %unset.\1", body)
    return _ENTRY_LABEL.sub(lambda label: label[0] + _UNSET_VALUES, body, count=1)


def without_dead_ends(body: str) -> str:
    """Leaves no `unreachable` from which LLVM could learn that a condition holds.

    A branch to one takes its other way, as on a GPU, so that the faulty access behind it is made. Any other traps.
    """
    dead_ends = set(_DEAD_END.findall(body))

    def bypassed_branch(branch: re.Match[str]) -> str:
        live = [target for target in branch.groups() if target not in dead_ends]
        return f"br label %{live[0]}" if len(live) == 1 else branch[0]

    def bypassed_switch(switch: re.Match[str]) -> str:
        cases = [case for case in _CASE.finditer(switch["cases"]) if case[1] not in dead_ends]
        default = switch["default"]
        if default in dead_ends and cases:
            default = cases.pop()[1]
        return f"{switch['head']}{default} [ {' '.join(case[0] for case in cases)} ]"

    if dead_ends:
        body = _TWO_WAY_BRANCH.sub(bypassed_branch, body)
        body = _SWITCH.sub(bypassed_switch, body)
    return _UNREACHABLE.sub(r"  call void @llvm.trap()\1\n  unreachable\1", body)
