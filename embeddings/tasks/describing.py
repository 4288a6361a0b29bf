"""The facts about a model, vectors, phrases or a corpus, as plain data."""

import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.phrases.learning import phrase_count
from embeddings.corpus.truncation import Vocabulary
from embeddings.errors import InputError
from embeddings.fasttext.classifier import FastTextClassifier, head_of
from embeddings.interop.loading import Stored, is_classifier
from embeddings.io.model_file import is_tensor_file, open_kind
from embeddings.io.streams import is_local_file, is_plain_file, source_name
from embeddings.io.vector_files.fasttext_bin import LOSS_NAMES, FastTextHead, read_head
from embeddings.io.vector_files.vector_input import open_vectors
from embeddings.models.base import Model
from embeddings.models.classifier.text_classifier import TextClassifier, fitted_of
from embeddings.models.dense.model import DenseModel
from embeddings.models.index.state import IndexState, state_of_index
from embeddings.models.index.text_index import TextIndex
from embeddings.models.inspection import document_vectors, settings_as_data, variant_of, word_vectors
from embeddings.scoring.dense.layers import Parts
from embeddings.text.pipeline import Pipeline, phrase_tables
from embeddings.training.checkpoints import CheckpointFolder
from embeddings.vectors.keyed import KeyedVectors
from embeddings.vectors.storage import storage_of

_KEYS_LISTED = 10
_MIN_COUNTS = (1, 2, 3, 5, 10, 20, 50, 100)


def describe_file(path: str, load: Callable[[str], "Stored | EncodedCorpus"]) -> dict[str, Any]:
    """A checkpoint folder stands for its model. `load` opens any file but an encoded corpus."""
    if os.path.isdir(path):
        if not (checkpoint := CheckpointFolder(path).model_path).exists():
            raise InputError(f"{path} is a folder without a checkpoint. Name a model's file.")
        path = str(checkpoint)
    file = {"file_bytes": os.path.getsize(path)} if is_local_file(path) else {}
    if is_plain_file(path) and is_tensor_file(path):
        # Mapped, so that a model larger than memory can be described; verified, so that damage shows.
        kind, metadata, _ = open_kind(path, None, mmap="r", verify=True)
        if kind == "EncodedCorpus":
            load = EncodedCorpus.load
        if state := metadata.get("run", {}).get("state"):
            file |= {"checkpoint_finished": state["finished"], "checkpoint_epochs": state["epoch"]}
    loaded = load(path)
    facts = _facts(loaded)
    if isinstance(loaded, KeyedVectors) and is_local_file(path) and is_classifier(path):
        with open_vectors(path) as stored:  # a classifier's .bin loads as its word vectors
            facts |= _label_facts(read_head(stored))
    return {"kind": type(loaded).__name__, **file, **facts}


def describe_vocabulary(corpus: EncodedCorpus, vocabulary: Vocabulary, top: int | None) -> dict[str, object]:
    """What each cut keeps, with the `top` most frequent words on either side."""
    counts, kept = corpus.counts, set(vocabulary.keys)
    cut = np.flatnonzero([key not in kept for key in corpus.keys])
    cut = cut[np.argsort(-counts[cut], kind="stable")[:top]]
    cuts = ((least, counts[counts >= least]) for least in _MIN_COUNTS)
    return {
        "documents": corpus.document_count,
        "sentences": int(np.count_nonzero(np.diff(corpus.sentence_starts))),
        **vocabulary.report,
        "coverage": vocabulary.report["kept_tokens"] / corpus.word_count,
        "by_min_count": [{"min_count": n, "words": len(left), "tokens": int(left.sum())} for n, left in cuts],
        "emptied": corpus.report.get("emptied", {}),
        "skipped_rows": corpus.report.get("skipped_rows", 0),
        "pruned": corpus.report.get("pruned"),
        "top_kept": list(zip(vocabulary.keys[:top], vocabulary.counts[:top].tolist(), strict=True)),
        "top_cut": [(corpus.keys[id], int(counts[id])) for id in cut.tolist()],
    }


def _facts(loaded: "Stored | EncodedCorpus") -> dict[str, object]:
    if isinstance(loaded, Model):
        return _model_facts(loaded)
    if isinstance(loaded, DenseModel):
        return _dense_facts(loaded.to_parts())
    if isinstance(loaded, TextIndex):
        return _index_facts(state_of_index(loaded))
    if isinstance(loaded, TextClassifier):
        return _classifier_facts(loaded)
    if isinstance(loaded, FastTextClassifier):
        return _fasttext_facts(head_of(loaded))
    if isinstance(loaded, KeyedVectors):
        subwords: Mapping[str, object] = storage_of(loaded).subword_settings() or {}
        table = {"vector_size": loaded.vector_size, "dtype": storage_of(loaded).first_rows().dtype.name}
        tokenizing = _pipeline_facts(loaded.pipeline) if loaded.pipeline else {}
        return {**table, **subwords, **_key_facts(loaded, "words"), **tokenizing}
    if isinstance(loaded, EncodedCorpus):
        sizes = {"documents": loaded.document_count, "tokens": loaded.word_count, "words": len(loaded.keys)}
        return {**sizes, "tags": len(loaded.tag_keys), **_pipeline_facts(loaded.pipeline)}
    return {"phrases": phrase_count(loaded), "threshold": loaded.threshold}


def _model_facts(model: Model) -> dict[str, object]:
    tags = {} if (dv := document_vectors(model)) is None else _key_facts(dv, "tags")
    memory = model.estimate_memory()
    return {
        "model": variant_of(model),
        "vector_size": model.vector_size,
        **_key_facts(model.wv, "words"),
        **tags,
        "corpus_documents": model.corpus_count,
        "corpus_words": model.corpus_total_words,
        "table_bytes": sum(size for name, size in memory.items() if name not in ("vocab", "total")),
        **_pipeline_facts(model.pipeline),
        "settings": settings_as_data(model),
        "vocabulary": model.vocabulary_report,
        "history": model.history,
    }


def _index_facts(index: IndexState) -> dict[str, object]:
    documents, words = index.settled().documents, word_vectors(index.encoder)
    return {
        "documents": len(documents),
        "first_tags": documents.tags_at(np.arange(min(_KEYS_LISTED, len(documents)))),
        "tokens": int(documents.lengths.sum()),
        "text_bytes": documents.texts.values.nbytes,
        "vector_size": documents.vectors.shape[1],
        "encoder": "trained here" if index.has_trained else "not stored" if words is None else "given",
        "encoder_words": None if words is None else len(words),
        **_pipeline_facts(index.pipeline),
    }


def _classifier_facts(classifier: TextClassifier) -> dict[str, object]:
    fitted = fitted_of(classifier)
    return {
        "labels": len(fitted.classes),
        "first_labels": fitted.classes[:_KEYS_LISTED],
        "texts": fitted.features.text_count,
        "features": len(fitted.features),
        "weights": len(fitted.weights.words),
        "pipeline": repr(fitted.pipeline),
        **classifier.settings_,
    }


def _fasttext_facts(head: FastTextHead) -> dict[str, object]:
    return {
        "vector_size": head.settings.size,
        "min_n": head.settings.min_n,
        "max_n": head.settings.max_n,
        "bucket": head.settings.bucket,
        "kept_buckets": None if head.kept is None else len(head.kept),
        **_entry_facts(head.entries[: head.word_count], "words"),
        **_label_facts(head),
    }


def _label_facts(head: FastTextHead) -> dict[str, object]:
    return {
        "classifier": "fastText, quantized" if head.is_quantized else "fastText",
        "loss": LOSS_NAMES[head.settings.loss],
        "word_ngrams": head.settings.word_ngrams,
        **_entry_facts(head.entries[head.word_count :], "labels"),
    }


def _entry_facts(entries: list[bytes], name: str) -> dict[str, object]:
    return {name: len(entries), f"first_{name}": [x.decode(errors="replace") for x in entries[:_KEYS_LISTED]]}


def _key_facts(vectors: KeyedVectors, name: str) -> dict[str, object]:
    return {name: len(vectors), f"first_{name}": vectors.index_to_key[:_KEYS_LISTED]}


def _pipeline_facts(pipeline: Pipeline | None) -> dict[str, object]:
    """None where tokens were taken as given."""
    if pipeline is None:
        return {"pipeline": None}
    steps = [
        {name: value for name, value in step.items() if value is not None}
        for step in pipeline.to_data()["steps"]
    ]
    steps += [{"step": "Phrases", "count": len(table.scores)} for table in phrase_tables(pipeline)]
    return {"pipeline": steps}


def _dense_facts(model: Parts) -> dict[str, object]:
    return {
        "inputs": model.width,
        "columns": model.columns,
        "normalize": model.normalize,
        "embeddings": (path := model.origin.get("embeddings")) and source_name(path),
        "classes": None if model.classes is None else model.classes.tolist(),
        "layers": [
            {"name": x.name, "inputs": len(x.weights), "outputs": len(x.bias), "activation": x.activation}
            for x in model.layers
        ],
        "history": model.history,
        "validation": model.validation,
    }
