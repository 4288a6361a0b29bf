from embeddings.training.cluster.reading import ClusterCorpus, read_on_cluster  # noqa: F401  # FORWARD
