"""A language server and command line for cuda-oxide kernels."""

__version__ = "0.1.0"
