"""A language server and command line for the GPU kernels of Rust programs."""

__version__ = "0.1.0"
