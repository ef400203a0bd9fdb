"""A module for each property. Each has the same two functions:

- `queries(execution, deadline)` gives formulas that are satisfiable if the kernel has such a fault;
- `proof(execution)` gives the verdict, with its assumptions, for when none of them is.

They only build formulas, and never call the solver.
"""
