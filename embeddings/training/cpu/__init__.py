"""Training on this process's cores: all that knows of addresses and cache lines."""
