"""The embedded compiler: stock rustc makes host LLVM IR of the device code, and we retarget it.

`view` cuts the host code away, `rustc` compiles what is left against `library`, `lower` turns the
IR into one NVPTX module for each kernel, and `llvm` emits PTX. It knows nothing of editors.
"""
