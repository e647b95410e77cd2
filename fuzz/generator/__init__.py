"""Random kernels that give the same result on every run, each made from its number alone."""
