"""Code generation, ptxas, changes to PTX, and the workarounds for LLVM."""
