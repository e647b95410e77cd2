"""Runs a program's own launches again, from the same memory, with other code."""
