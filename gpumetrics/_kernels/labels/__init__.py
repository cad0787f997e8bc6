"""Finding the labels of some data, and encoding them as indices."""
