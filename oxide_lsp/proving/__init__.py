"""Prove a compiled kernel for the launches that its source has, with the prover in a worker process.

It knows the kernel's signature, contract and launches. It knows nothing of snapshots, or of how a verdict is worded.
"""
