"""Execute a kernel once on expressions, for one arbitrary thread of an arbitrary launch.

`execution.execute` is the way in. Its result lists the thread's accesses and barriers, each with the condition under
which it happens. This package knows no second thread, and judges nothing.
"""
