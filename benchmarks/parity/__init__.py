"""Whether we learn as well as gensim. docs/benchmarks/parity.md describes the workloads."""
