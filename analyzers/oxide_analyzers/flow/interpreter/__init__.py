"""An abstract interpreter of Rust: it executes a function once on symbols, and leaves a `Trace`.

Both arms of a branch are executed, and their states are joined. The body of a loop is executed once, on variables that
stand for any iteration. Calls, closures and `macro_rules!` are followed. What it cannot follow gives an unknown value.

To find your way: `tracing` starts a run, `core` has the `Interpreter` that every function here takes as `interp`, and
`dispatch` says which function evaluates which kind of syntax.

It knows no real thread and no concrete size, and has no type checker: a type is known only where the source writes it.
"""

from oxide_analyzers.flow.interpreter.host_context import HostContext
from oxide_analyzers.flow.interpreter.tracing import is_current, observe, trace_host, trace_kernel

__all__ = ["HostContext", "is_current", "observe", "trace_host", "trace_kernel"]
