"""What a sweep is made of: its variants, their geometry, the problem that they share, and which of them wins.
`profiled` puts a profile beside its prediction.

Nothing here compiles or runs a kernel, or words a result. `engine/variants.py` builds the variants, and
`features/tuning.py` tries them.
"""
