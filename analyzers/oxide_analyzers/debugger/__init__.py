"""A source-level debugger for a launch on the emulator.

`session` runs it forwards and backwards between stops, and `inspection` reads its threads. Both go by the debug
information in the PTX, which `program` and `value_types` interpret.

It knows neither a terminal nor an editor, and does not word what it finds.
"""
