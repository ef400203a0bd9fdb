"""What runs a prepared launch: the emulator, the GPU, and the tools that wrap the GPU.

Nothing here knows Rust source or a workspace, or words a finding.
"""
