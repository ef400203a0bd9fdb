"""The text of PTX. Nothing here knows Rust, or which compiler wrote the PTX."""
