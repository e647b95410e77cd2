"""LLVM IR as editable text, and llvmlite's parser, verifier and linker."""
