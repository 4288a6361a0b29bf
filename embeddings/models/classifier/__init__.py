"""TextClassifier, and its parts."""
