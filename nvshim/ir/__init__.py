"""The model of LLVM IR, and llvmlite's parser, verifier and linker."""
