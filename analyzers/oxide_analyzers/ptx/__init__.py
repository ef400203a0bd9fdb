"""PTX: its syntax, and what each instruction does. Nothing here knows Rust, or which compiler wrote the PTX.

`parser` turns text into the types of `syntax`, `operands` and `modifiers`. `instruction_table` gives each
instruction one of the `effects`, which is all that the emulator, the prover and the hints need to know of it.
"""
