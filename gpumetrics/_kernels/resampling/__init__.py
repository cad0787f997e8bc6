"""The draws of a bootstrap, and metrics under them."""
