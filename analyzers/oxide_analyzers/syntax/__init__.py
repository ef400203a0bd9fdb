"""Rust and CUDA C++ syntax, by tree-sitter. Broken code is normal input.

Nothing here resolves a name, knows more than one file, or knows what a GPU API means.
"""
