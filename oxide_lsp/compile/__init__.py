"""Compilers: a crate goes in; errors, PTX and signatures come out. Nothing here knows when to compile."""
