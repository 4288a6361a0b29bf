"""The figures of docs/benchmarks/training.md."""
