"""A language server and command line for cuda-oxide kernels."""
