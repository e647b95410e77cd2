"""One nvcc invocation: its plan is asked for, rewritten and run."""
