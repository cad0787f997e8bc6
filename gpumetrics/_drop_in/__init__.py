"""`patch_sklearn` and `python -m gpumetrics run`: our functions under scikit-learn's names."""
