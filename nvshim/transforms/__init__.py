"""The rewrites of IR, one to a file. pipeline/lists.py gives their order."""
