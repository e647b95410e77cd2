"""Compares nvshim with nvcc on random kernels, on a GPU. See docs/fuzzing.md."""
