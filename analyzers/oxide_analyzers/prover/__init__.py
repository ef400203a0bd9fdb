"""Decide races, bounds and barriers for two arbitrary threads of a kernel's PTX.

It knows PTX lines and bytes, and nothing of Rust. What it cannot model makes a verdict unknown, and
a fault is reported only once the emulator has shown it.
"""
