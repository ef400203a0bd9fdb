"""What each value of a Rust function is across threads, by abstract interpretation.

`interpreter` executes a function once on symbols. That leaves a `Trace` of its memory accesses, barriers and launches,
each with the path condition that reaches it. Integers are `terms`, and everything else is in `values`.

A question about a trace is answered by computing its terms for the real threads of concrete launches (`trials` and
`evaluation`), so every answer has a witness. `races`, `overruns`, `divergence` and `uniformity` are such questions.
Whatever is not understood evaluates to *unknown*, and a thread with an unknown value is never a witness.

This layer finds faults and proves nothing. It knows no rule, severity or message, no PTX, and no type that the source
does not write out.
"""
