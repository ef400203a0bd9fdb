"""Launch and debug a compiled kernel. Nothing here compiles, or knows who asked."""
