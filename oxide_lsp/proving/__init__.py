"""Prove a compiled kernel for the launches that its source has, with the prover in a worker process.

`strategy` takes each case of each launch. `launch_sets` makes facts of it, `guessing` makes guesses at the rest, and
`judging` asks the prover, so that a guess may find a fault but never ends up inside a proof.

It knows the kernel's signature, contract and launches. It knows nothing of snapshots, or of how a verdict is worded.
"""
