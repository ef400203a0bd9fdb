"""What the real tools answered on kernels of ours, and stand-ins that answer the same where those tools are missing.

`gpu.json` is from an H200 with CUDA 13.0, by `record_gpu`, and `ncu.json` from an H100, by `record_profile`.
`cargo_oxide.ptx` is what the back end of cuda-oxide 0.2.1 made of the `SOURCE` of `tests.server.test_cargo_oxide`.
`cuda_gdb_locals.json` is from cuda-gdb 13.0 on an H200, by `tests.gpu.locals`.
"""

from pathlib import Path

FOLDER = Path(__file__).parent
