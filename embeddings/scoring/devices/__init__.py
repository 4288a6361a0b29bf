"""NumPy and PyTorch beneath one interface."""
