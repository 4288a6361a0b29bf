from embeddings.corpus.inputs import (
    listed_texts,  # noqa: F401  # FORWARD
    text_inputs,  # noqa: F401  # FORWARD
    written_documents,  # noqa: F401  # FORWARD
)
