"""Symbolic integers and conditions, and the solver that decides them. It knows nothing of PTX or of threads.

Build expressions with `+ - *` and the functions of `expressions`, `logic` and `arithmetic`, which simplify as they go.
"""
