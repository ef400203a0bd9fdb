"""A kernel for each form of the tensor-core and asynchronous instructions, and what an H100 gave for it."""
