"""What runs a prepared launch: the emulator, the GPU, and the tools that wrap the GPU.

Each is an `Executor` (see `protocol`), and `pool` picks one. A kernel may hang or fault, so it always runs in
another process.

Nothing here reads Rust source or a workspace, or words a finding.
"""
