"""Say what a launch costs, with no GPU: its counters, its time, and what limits it.

`sampling` runs a few blocks on the emulator and scales their `counters` up. `timing` turns those into a time on one
of the `gpus`. It knows PTX lines and bytes, and nothing of Rust or of how a hint is worded.
"""
