"""Training rounds on a Dask cluster."""
