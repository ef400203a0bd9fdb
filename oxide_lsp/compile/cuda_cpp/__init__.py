"""The back end for CUDA C++: nvcc or NVRTC, and what their PTX tells of a file's kernels.

It does not know who lists a file, or where its flags come from.
"""
