"""Run, sanitize and debug a compiled kernel. Nothing here compiles Rust, or knows who asked."""
