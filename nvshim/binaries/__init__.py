"""Puts device code into host binaries, and takes it out again."""
