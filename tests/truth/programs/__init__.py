"""Write whole Rust programs at random: a kernel, and a host that launches it.

A program is a layout over global memory, after up to two stages in which a block works together. At most one of
these parts makes a mistake. Nothing here runs a program, or knows what the product says of it.
"""
