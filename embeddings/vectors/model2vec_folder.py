"""A model2vec folder, which sentence-transformers reads too: a text's vector is its tokens' mean, scaled."""

import functools
import json
import sys
import unicodedata
from collections.abc import Iterator

import numpy as np
import regex

from embeddings._messages import advice
from embeddings._types import PathLike
from embeddings.errors import InputError
from embeddings.io.model_file import write_stacked
from embeddings.io.output import open_folder
from embeddings.io.vector_files.writers import ANY_TEXT, writable_keys
from embeddings.text import (
    Drop,
    Integers,
    Keep,
    Length,
    Lowercase,
    Normalize,
    Pipeline,
    SplitSentences,
    StopWords,
    UnicodeWords,
    Whitespace,
)
from embeddings.text.pipeline import phrase_tables, rules_of
from embeddings.text.tokenizers import UNSPACED_LETTER
from embeddings.vectors.averaging import Averager
from embeddings.vectors.matching import key_style, pipeline_of
from embeddings.vectors.storage import KeyedRows, storage_of

_CONFIG = {
    "model_type": "model2vec",
    "architectures": ["StaticModel"],
    "embedding_dtype": "float32",
    "normalize": True,
    "max_length": None,
}
_MODULES = [
    {"idx": 0, "name": "0", "path": ".", "type": "sentence_transformers.models.StaticEmbedding"},
    {"idx": 1, "name": "1", "path": "1_Normalize", "type": "sentence_transformers.models.Normalize"},
]


def export_model2vec(wv: KeyedRows, folder: PathLike, escape: bool) -> None:
    """SIF's weights and centre go into the rows, so that their mean points as the text's vector does."""
    if (subwords := storage_of(wv).subword_settings()) and subwords["bucket"]:
        raise InputError(
            "model2vec has no n-grams, so it would pass over the unseen words that embed composes. "
            "For the vocabulary alone, "
            + advice("export wv.vectors_for_all(wv.index_to_key).", "export to .parquet, and then that file.")
        )
    if storage_of(wv).weighting == "sum":
        raise InputError(
            "model2vec would rank texts otherwise than a TextEncoder does: it counts every repeat of a word "
            "in full, and passes over unseen words. For a small file that embeds alike, "
            + advice('use wv.save(path, dtype="int8").', "export to .emb with --dtype int8.")
        )
    keys = writable_keys(wv.index_to_key[: len(wv.key_to_index)], ANY_TEXT, "model2vec", escape)
    reading, style = pipeline_of(wv), storage_of(wv).fact_of_keys(key_style)
    if wv.pipeline is None:
        splitting = Pipeline([Normalize(), *[Lowercase()] * (not style.is_cased)])
        typed = [_spellings(key, style.is_cased) for key in keys]
    else:
        _check_expressible(splitting := wv.pipeline)
        typed = [[key] for key in keys]
    rows = {
        text: row
        for row, key in enumerate(keys)
        for text in typed[row]
        if list(map(str, reading(text))) == [key]
    }
    table = Averager(wv, "sif", False).weighted_rows(np.fromiter(rows.values(), np.int64))
    documents = {
        "tokenizer.json": _tokenizer(list(rows), splitting),
        "config.json": _CONFIG | {"hidden_dim": table.shape[1]},
        "modules.json": _MODULES,
    }
    with open_folder(folder, ["model.safetensors", *documents]) as (tensors, *files):
        write_stacked(tensors, "embeddings", [table, np.zeros((1, table.shape[1]))])  # for unknown words
        for file, document in zip(files, documents.values(), strict=True):
            file.write(json.dumps(document).encode())


def _spellings(key: str, is_cased: bool) -> list[str]:
    """The texts that may stand for a key, where the keys decide."""
    texts = [key := Normalize()(key), key.replace("_", " ")]
    cases = (str, str.lower, str.capitalize, str.title, str.upper) if is_cased else (str,)
    return list(dict.fromkeys(case(text) for text in texts for case in cases))


def _check_expressible(pipeline: Pipeline) -> None:
    """A step that only drops words needs no counterpart, since those words are left out of the tokens."""
    rules = rules_of(pipeline)
    lacking = [step for step in rules.text_steps if type(step) not in (Normalize, Lowercase, SplitSentences)]
    if type(rules.tokenizer) not in (UnicodeWords, Whitespace):
        lacking.append(rules.tokenizer)
    for place, step in enumerate(rules.token_steps):
        sees_case = type(step) in (Keep, Drop) and Lowercase in map(type, rules.token_steps[place:])
        if sees_case or type(step) not in (Lowercase, Keep, Drop, Length, StopWords, Integers):
            lacking.append(step)
    if names := [type(step).__name__ for step in lacking] + ["phrases"] * bool(phrase_tables(pipeline)):
        raise InputError(
            f"model2vec has nothing like this pipeline's {' and '.join(names)}, so it would read text as "
            "other words. Train without that, or write an .emb file, which keeps the pipeline."
        )


def _tokenizer(tokens: list[str], pipeline: Pipeline) -> dict[str, object]:
    """The pipeline as a Hugging Face tokenizer. A token that it would cut up is matched before it runs."""
    rows, unknown = {token: row for row, token in enumerate(tokens)}, "[UNK]"
    while unknown in rows:
        unknown += "_"
    pattern = r"\S+" if Whitespace in map(type, pipeline.steps) else _word_pattern()
    first_word = regex.compile(pattern).match
    cut_up = [token for token in tokens if not (word := first_word(token)) or word[0] != token]
    flags = {"normalized": True, "lstrip": False, "rstrip": False, "special": False}
    splitter = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Removed", "invert": True}
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [
            {"id": rows[token], "content": token, "single_word": not UNSPACED_LETTER.search(token), **flags}
            for token in cut_up
        ],
        "normalizer": {"type": "Sequence", "normalizers": list(_normalizers(pipeline))},
        "pre_tokenizer": splitter,
        "post_processor": None,
        "decoder": None,
        "model": {"type": "WordLevel", "vocab": rows | {unknown: len(rows)}, "unk_token": unknown},
    }


def _normalizers(pipeline: Pipeline) -> Iterator[dict[str, object]]:
    for step in pipeline.steps:
        if isinstance(step, Normalize):
            for character in map(chr, range(0x10000)):  # what it does beyond Unicode's own form
                if step(character) != unicodedata.normalize(step.form, character):  # type: ignore[arg-type]
                    yield _replacing(character, step(character))
            yield {"type": step.form}
        elif isinstance(step, Lowercase):
            yield from (_replacing(letter, step(letter)) for letter in "Iİ")
            yield _replacing(r"(?<=[\p{Ll}\p{Lu}])Σ(?![\p{Ll}\p{Lu}])", "ς")
            yield {"type": "Lowercase"}
    yield _replacing(r"\s+", " ")  # as between the words of a phrase


def _replacing(pattern: str, content: str) -> dict[str, object]:
    return {"type": "Replace", "pattern": {"Regex": pattern}, "content": content}


@functools.cache
def _word_pattern() -> str:
    """The words of Unicode Standard Annex 29, for a library that has neither its rules nor its classes."""
    everything = "".join(map(chr, range(0x80, sys.maxunicode + 1)))

    def of_class(*names: str) -> str:
        wanted = regex.compile("[" + "".join(rf"\p{{Word_Break={name}}}" for name in names) + "]+")
        ascii_part = "".join(wanted.findall("".join(map(chr, range(0x80)))))
        return f"[{ascii_part}{''.join(f'{run[0]}-{run[-1]}' for run in wanted.findall(everything))}]"

    marks, letter = of_class("Extend", "Format", "ZWJ") + "*", of_class("ALetter", "Hebrew_Letter")
    digit, hebrew, flag = of_class("Numeric"), of_class("Hebrew_Letter"), of_class("Regional_Indicator")
    in_word, in_number = (of_class(own, "MidNumLet", "Single_Quote") for own in ("MidLetter", "MidNum"))
    parts = (
        f"{hebrew}{marks}(?:'|\"(?={hebrew}))",
        f"{letter}{marks}(?:{in_word}{marks}(?={letter}))?",
        f"{digit}{marks}(?:{in_number}{marks}(?={digit}))?",
        f"{of_class('ExtendNumLet')}{marks}",
    )
    words = f"(?:{'|'.join(parts)})+", f"(?:{of_class('Katakana')}{marks})+", f"{flag}{flag}"
    return "|".join([*words, rf"\S{marks}(?:(?<=\u200d)\p{{So}}{marks})*"])
