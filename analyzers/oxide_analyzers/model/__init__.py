"""A program as crates, modules and items: what each name refers to, and which functions are kernels.

What the names of each GPU API mean is a table (`tables`). This layer never looks inside a function body, so it knows
nothing of values or threads. It reads no file itself, and knows of Cargo only what a `CrateSpec` tells it.
"""
