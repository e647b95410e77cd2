"""The front ends: `source` reads nvcc's lowered C, and `ptx` lifts its PTX."""
