"""DenseModel: dense layers over numbers, or over texts through any model's vectors."""
