"""What each value is across threads. Nothing here words a message or picks a severity.

A function is executed once on symbols (`interpreter`), which leaves a `Trace` of its accesses,
barriers and launches, each under the condition that reaches it. Questions about a trace are
answered by evaluating those terms for real threads (`lanes`), so every answer has a witness.
Whatever is not understood evaluates to *unknown*, and an unknown thread is never a witness.
"""
