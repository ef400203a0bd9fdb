"""Find the instruction that made a NaN or an infinity which a launch has left in a buffer.

It repeats the launch, so a run whose outputs are finite pays nothing. `tracer` follows where each such value goes, by
a stamp of the moment that made it. `births` then repeats the launch up to that moment, and reads the operands.

It knows which PTX lines share a source line, and nothing else of the source.
"""
