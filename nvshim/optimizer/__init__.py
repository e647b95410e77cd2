"""From canonical IR to tuned PTX, with llvmlite."""
