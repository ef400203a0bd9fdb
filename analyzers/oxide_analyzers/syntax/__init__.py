"""Rust syntax, by tree-sitter. Nothing here knows CUDA, or more than one file."""
