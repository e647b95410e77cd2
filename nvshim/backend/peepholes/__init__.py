"""Changes for speed that LLVM IR cannot express."""
