"""The optional rewrites of IR, one to a file. pipeline/lists.py gives their order.

Each docstring has a summary, which `nvshim transforms` prints, a before-and-after, and the reason
why the rewrite is legal while other threads run. Every value has a name when a transform runs.
"""
