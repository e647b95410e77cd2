"""Facts about IR, which front ends, the optimiser and passes share."""
