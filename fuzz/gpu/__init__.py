"""Runs kernels from cubins, through the driver API."""
