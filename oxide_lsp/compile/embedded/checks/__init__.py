"""The build for checks: PTX with every access that the user wrote, from which no undefined behaviour was deduced.

It starts from the same kind of module as the optimised build. `pipeline` has the steps in order:

1. `promises` takes out all that rustc has promised LLVM.
2. LLVM inlines the calls and moves variables to registers. `indexing` hides each index from it meanwhile.
3. `memory` makes each access that is left volatile, so that LLVM may not move, merge or delete it.
4. LLVM tidies the arithmetic and the branches, and emits PTX. `memory` then makes those accesses plain again.

The PTX is for the emulator and the prover. It is never shown, measured or given to a GPU.
"""
