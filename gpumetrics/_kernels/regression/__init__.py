"""Sums of regression errors."""
