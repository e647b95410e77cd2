"""nvcc's plan as typed steps, and the graph that runs them."""
