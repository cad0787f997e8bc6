"""Several models, metrics and groups in one table, and on one page."""
