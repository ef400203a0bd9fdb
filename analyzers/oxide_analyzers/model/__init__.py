"""Crates, names, kernels and the API dialects. Nothing here looks inside a function body."""
