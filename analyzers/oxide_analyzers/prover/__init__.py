"""Decide data races, bounds and barrier divergence for two arbitrary threads of a kernel's PTX.

`problem` is what is asked and `verdicts` what is answered; neither loads z3. `verifier` goes from one to the other:

1. `symbolic` executes the kernel once, for an arbitrary thread, and records its accesses and barriers.
   `settling` checks what that assumed, with `overflow`, and has it done again without what does not hold.
2. `properties` turns those into formulas that are satisfiable if there is a fault.
3. `smt` has the expressions that all of this is made of, and asks z3 whether a formula is satisfiable.
4. `counterexamples` turns a satisfiable formula into a small launch, and replays that in the emulator.

It knows PTX lines and bytes, and nothing of Rust or of how a verdict is worded. What it cannot model makes a
verdict unknown, and a fault is reported only once the emulator has shown it.
"""
