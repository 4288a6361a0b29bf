"""load(): open any model or vector file."""

from typing import TYPE_CHECKING, Any, TypeAlias

from embeddings._messages import advice
from embeddings._public import public
from embeddings._types import PathLike
from embeddings.errors import FormatError, SettingError
from embeddings.interop.facebook import as_model, is_trainable
from embeddings.io.magic_bytes import pickle_refusal
from embeddings.io.model_file import refuse_mapping
from embeddings.io.streams import is_local_file, is_plain_file
from embeddings.io.vector_files.fasttext_bin import peek_settings, read_fasttext, read_head
from embeddings.io.vector_files.vector_input import KeyCodec, refuse_integer_keys
from embeddings.models.kinds import KINDS
from embeddings.vectors.keyed import KeyedVectors
from embeddings.vectors.opening import IdentifiedFile, as_vectors, identified

if TYPE_CHECKING:
    from embeddings.corpus.phrases.learning import FrozenPhrases, Phrases
    from embeddings.fasttext.classifier import FastTextClassifier
    from embeddings.models.base import Model
    from embeddings.models.classifier.text_classifier import TextClassifier
    from embeddings.models.dense.model import DenseModel
    from embeddings.models.index.text_index import TextIndex

Stored: TypeAlias = (
    "Model | KeyedVectors | DenseModel | TextIndex | Phrases | FrozenPhrases"
    "| TextClassifier | FastTextClassifier"
)


@public()
def load(
    path: PathLike,
    mmap: str | None = None,
    verify: bool | None = None,
    *,
    encoding: str = "utf-8",
    unicode_errors: str = "strict",
    integer_keys: bool = False,
) -> Any:
    """Open a file by its content, compressed or not. A pickle is never opened: see from_gensim.

    This package's own files give what was saved, fastText's .bin a FastText model (or its vectors, if it
    cannot be trained further), fastText's .ftz the classifier that `fasttext.load_model` gives, and
    word2vec, GloVe, .vec and Parquet files give KeyedVectors.
    `mmap="r"` maps the tables of this package's own files, whose checksums are then tested only with
    `verify=True`. `encoding` and `unicode_errors` concern the keys of other programs' files, and with
    `integer_keys` those that spell an integer become one.
    """
    codec = KeyCodec(encoding, unicode_errors)
    with identified(path) as file:
        return _read(file, mmap, verify, codec, integer_keys)


def load_for_shell(
    path: PathLike,
    *,
    trust_pickle: bool,
    prefer_map: bool,
    encoding: str,
    unicode_errors: str,
    integer_keys: bool,
) -> Stored:
    """As `load`, but it opens a trusted pickle, and with `prefer_map` maps whatever can be mapped."""
    codec = KeyCodec(encoding, unicode_errors)
    with identified(path) as file:
        if file.format == "pickle" and is_local_file(path):
            if not trust_pickle:
                raise pickle_refusal(path, has_flag=True)
            from embeddings.interop.gensim_conversion import from_gensim

            refuse_integer_keys(file.name, integer_keys)
            return from_gensim(path)
        maps = prefer_map and file.kind in ("KeyedVectors", "TextIndex", *KINDS) and is_plain_file(path)
        return _read(file, "r" if maps else None, None, codec, integer_keys)


def is_classifier(file: PathLike | IdentifiedFile) -> bool:
    """Whether it is fastText's .bin or .ftz of a classifier. Asking by its path uses up a pipe."""
    if not isinstance(file, IdentifiedFile):
        with identified(file) as opened:
            return is_classifier(opened)
    return file.format == "fasttext" and not is_trainable(peek_settings(file.content))


def _read(
    file: IdentifiedFile, mmap: str | None, verify: bool | None, codec: KeyCodec, integer_keys: bool
) -> Stored:
    if file.format in ("embeddings", "fasttext"):
        refuse_integer_keys(file.name, integer_keys)
    if file.format == "embeddings":
        return _read_own(file, mmap, verify)
    refuse_mapping(file.name, mmap)
    if file.format == "fasttext":
        return _read_fasttext(file, codec)
    return file.read_vectors(codec, integer_keys)


def _read_fasttext(file: IdentifiedFile, codec: KeyCodec) -> Stored:
    head = read_head(file.content)
    is_model = is_trainable(head.settings)
    if head.is_quantized and not is_model:
        if (codec.encoding, codec.errors) != ("utf-8", "strict"):
            names = advice("encoding and unicode_errors", "--key-encoding and --unicode-errors")
            raise SettingError(f"{file.name} is a classifier, which reads UTF-8 alone. Leave out {names}.")
        from embeddings.fasttext.classifier import classifier_from

        return classifier_from(file.content, head)
    stored = read_fasttext(file.content, codec.encoding, with_output=is_model, head=head)
    return (as_model if is_model else as_vectors)(stored, codec.encoding, file.name)


def _read_own(file: IdentifiedFile, mmap: str | None, verify: bool | None) -> Stored:
    if file.kind in KINDS:
        return KINDS[file.kind].model_class().load(file.content, mmap=mmap, verify=verify)
    if file.kind == "KeyedVectors":
        return KeyedVectors.load(file.content, mmap, verify)
    if file.kind == "TextIndex":
        from embeddings.models.index.text_index import TextIndex

        return TextIndex.load(file.content, mmap, verify)
    from embeddings.corpus.phrases.learning import FrozenPhrases, Phrases
    from embeddings.models.classifier.text_classifier import TextClassifier
    from embeddings.models.dense.model import DenseModel

    others: dict[str, Any] = {x.__name__: x for x in (DenseModel, TextClassifier, Phrases, FrozenPhrases)}
    if file.kind not in others:
        raise FormatError(f"{file.name} holds a {file.kind}, which is neither a model nor vectors.")
    if mmap is not None:
        raise SettingError(f"{file.name} holds a {file.kind}, which cannot be mapped. Leave mmap out.")
    return others[file.kind].load(file.content)
