"""Rust and CUDA C++ syntax, by tree-sitter. Nothing here resolves a name, or knows more than one file."""
