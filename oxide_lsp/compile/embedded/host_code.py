"""Take out of a function's IR what is true only on the host, or means nothing on a GPU."""

import re

# cuda-oxide promises LLVM none of these, and with a barrier or a cast `&[T]` they would be false.
_ALIASING_PROMISE = re.compile(r" (?:noalias|readonly|readnone|nocapture|captures\([^()]*\))(?=[ ,)])")
_ATTRIBUTE_GROUP = re.compile(r" #\d+(?=,|$)", re.MULTILINE)
_OPTIMISER_HINT = re.compile(r", !(?!dbg )[\w.]+ !\d+")
_COMMENT = re.compile(r"\n;.*|; preds = .*")

_INVOKE = re.compile(r"\binvoke (.*)\n\s+to (label \S+) unwind label [^,\n]+(.*)")
_LANDING_PAD = re.compile(r"= landingpad (.*)\n\s+(?:cleanup|filter|catch).*")
_RESUME = re.compile(r"^  resume .*", re.MULTILINE)

_CPU_QUERY = re.compile(r'= (?:tail )?call (?:noundef )?(\{[^}]*\}|i64) (?:asm [^"]*"[^"]*cpuid|@llvm\.x86\.xgetbv).*')


def without_aliasing_promises(text: str) -> str:
    """Parameters or instructions, without `noalias`, `readonly` and their like."""
    return _ALIASING_PROMISE.sub("", text)


def portable(body: str) -> str:
    """A function's instructions, fit for a module that has none of rustc's attribute groups and metadata."""
    body = _COMMENT.sub("", f"\n{body}")
    body = _OPTIMISER_HINT.sub("", body)
    body = _ATTRIBUTE_GROUP.sub("", body)
    body = _without_unwinding(body)
    body = _without_cpu_queries(body)
    return without_aliasing_promises(body)


def _without_unwinding(body: str) -> str:
    """Rust's precompiled library has clean-up paths even where panics abort. Nothing unwinds on a GPU."""
    if " landingpad " not in body and " resume " not in body:
        return body
    body = _INVOKE.sub(r"call \1\3\n  br \2", body)
    body = _LANDING_PAD.sub(r"= freeze \1 poison", body)
    return _RESUME.sub("  unreachable", body)


def _without_cpu_queries(body: str) -> str:
    """A library that asks the host's CPU what it can do is told "nothing", and takes its portable path."""
    if "cpuid" not in body and "xgetbv" not in body:
        return body
    return _CPU_QUERY.sub(r"= freeze \1 zeroinitializer", body)
