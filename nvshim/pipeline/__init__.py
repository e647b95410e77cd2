"""The pass manager, the lists that it runs, and the choice of a body for each kernel."""
