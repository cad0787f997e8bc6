"""What callers pass, made into what kernels read: shapes, labels, weights and options."""
