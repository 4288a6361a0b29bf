from benchmarks.parity.tasks import communities, planted  # noqa: F401  # FORWARD
