"""Run the hot code of a launch as this machine's own instructions, which LLVM compiles while the launch runs.

It takes the same steps as the interpreter, in the same order and on the same state. It knows no fault and makes no
finding: it stops before any instruction that is unusual, or that the checks suspect, and the interpreter runs that one.
It does not know what an instruction computes either. That is traced from the NumPy formulas of the instruction table.

`values`, `routines`, `structs` and `jit` are a small language for writing machine code in Python. `driver`, `groups`,
`arithmetic`, `accesses` and `shuffles` are written in it, and `program`, `pinning` and `runner` are ordinary Python.
"""
