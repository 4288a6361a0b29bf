# FORWARD: to corpus.inputs and corpus.sources.source
from embeddings._migrations import former_names
from embeddings.corpus.inputs import Input, Readable, TaggedDocument, TextSettings  # noqa: F401
from embeddings.corpus.sources.source import Source  # noqa: F401

__getattr__ = former_names(__name__)
