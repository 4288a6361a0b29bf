"""Text as keys, where no pipeline says how: the keys themselves tell how their text was tokenized."""

import functools
import itertools
from collections.abc import Callable, Container, Iterator
from typing import NamedTuple

import regex

from embeddings._types import Key
from embeddings.corpus.inputs import AnySource, input_of
from embeddings.corpus.sources.files import Saved
from embeddings.text import Lowercase, Normalize, Pipeline, Segmenter, UnicodeWords, Whitespace
from embeddings.text.pipeline import phrase_tables, rules_of
from embeddings.text.tokenizers import UNSPACED_LETTER, word_segments
from embeddings.vectors.storage import KeyedRows, storage_of

_WORDLIKE = regex.compile(r"[\p{L}\p{N}\p{Extended_Pictographic}\p{Emoji_Presentation}]")
_PHRASE = regex.compile(r"[^_ ]+(?:[_ ][^_ ]+)+")
_MOST_PARTS = 16  # of one key: a Chinese character, a Thai syllable and a hyphen are each a part
_CHUNKS_KEPT = 1 << 17
_lowercase, _normalize = Lowercase(), Normalize()


class KeyStyle(NamedTuple):
    is_cased: bool
    is_plain: bool  # whether the default pipeline gives every key
    unnormalized: dict[str, str]  # the keys that normalising changes, by what it makes of them
    phrase_lengths: dict[str, int]  # by a first word in lower case, the most words that a phrase has


def pipeline_for(wv: KeyedRows, corpus: AnySource) -> Pipeline | None:
    """The pipeline to read a corpus against. The keys have a say only in raw text that names none itself."""
    source, settings = (taken := input_of(corpus)).source, taken.settings
    if not settings.is_raw or settings.pipeline or settings.phrases or isinstance(source, Saved):
        return wv.pipeline
    return pipeline_of(wv)


def pipeline_of(wv: KeyedRows) -> Pipeline:
    """What the vectors read text with: their own pipeline, or one that matches their keys."""
    fact = storage_of(wv).fact_of_keys
    if (own := wv.pipeline) is not None:
        tokenizer = rules_of(own).tokenizer
        if isinstance(tokenizer, UnicodeWords) and tokenizer.unspaced != "annex29" and fact(_has_unspaced):
            # The corpus was segmented, and a new text may not be.
            cut = KeyMatcher(wv.key_to_index, fact(key_style)).cut_unspaced
            return Pipeline([*own.steps, cut, *phrase_tables(own)], on_empty=own.on_empty)
        return own
    if (style := fact(key_style)).is_plain:
        return Pipeline()
    matcher = KeyMatcher(wv.key_to_index, style)
    if style.phrase_lengths:
        return Pipeline([_normalize, Segmenter(matcher.keys_and_phrases)])
    return Pipeline([_normalize, Whitespace(), matcher.keys_in])  # which runs once for each distinct chunk


def key_style(keys: list[Key]) -> KeyStyle:
    words = [key for key in keys if isinstance(key, str)]
    unnormalized = {normal: word for word in reversed(words) if (normal := _normalize(word)) != word}
    lengths: dict[str, int] = {}
    for phrase in filter(_PHRASE.fullmatch, (word for word in words if "_" in word or " " in word)):
        first, *others = _lowercase(_normalize(phrase)).replace("_", " ").split(" ")
        lengths[first] = max(lengths.get(first, 0), 1 + len(others))
    is_cased = _lowercase(text := "\n".join(words)) != text
    is_plain = not (is_cased or unnormalized or lengths or UNSPACED_LETTER.search(text)) and all(
        map(_is_one_word, words)
    )
    return KeyStyle(is_cased, is_plain, unnormalized, lengths)


def _has_unspaced(keys: list[Key]) -> bool:
    """Whether any key is a word that Unicode's boundaries alone would cut up."""
    texts = (key for key in keys if isinstance(key, str) and not key.isascii())
    return any(UNSPACED_LETTER.search(key) and not _is_one_word(key) for key in texts)


def _is_one_word(key: str) -> bool:
    return (key.isascii() and key.isalnum()) or len(word_segments(key)) == 1


class KeyMatcher:
    """Takes the longest key at each place, as it is typed or else in another case."""

    def __init__(self, known: Container[Key], style: KeyStyle) -> None:
        self._known, self._style = known, style

    def keys_in(self, chunk: str) -> list[str]:
        """For a run between spaces."""
        return list(map(self._as_key, self._words_in(chunk)))

    def cut_unspaced(self, token: str) -> list[str]:
        return self.keys_in(token) if UNSPACED_LETTER.search(token) else [token]

    def keys_and_phrases(self, text: str) -> list[str]:
        words = list(itertools.chain.from_iterable(map(self._chunks, text.split())))
        keys, done = [], 0
        for start, (_, key, longest) in enumerate(words):
            if start < done:
                continue
            if longest > 1:
                for stop in range(min(start + longest, len(words)), start + 1, -1):
                    typed = [word for word, _, _ in words[start:stop]]
                    if phrase := self.spelled("_".join(typed)) or self.spelled(" ".join(typed)):
                        key, done = phrase, stop
                        break
            keys.append(key)
        return keys

    def spelled(self, word: str) -> str | None:
        """The key that a word stands for, if any."""
        forms = [word, _lowercase(word)]
        if self._style.is_cased:
            forms += word.title(), word.upper()
        for form in forms:
            if form in self._known:
                return form
            if form in self._style.unnormalized:
                return self._style.unnormalized[form]
        return None

    @functools.cached_property
    def _chunks(self) -> Callable[[str], list[tuple[str, str, int]]]:
        """A chunk's words, each as typed and as a key, with the most words of a phrase that it opens."""

        def words(chunk: str) -> list[tuple[str, str, int]]:
            longest = self._style.phrase_lengths.get
            return [
                (word, self._as_key(word), longest(_lowercase(word), 1)) for word in self._words_in(chunk)
            ]

        return functools.lru_cache(_CHUNKS_KEPT)(words)

    def _words_in(self, chunk: str) -> Iterator[str]:
        is_whole = (chunk.isascii() and chunk.isalnum()) or self.spelled(chunk)
        parts, start = [chunk] if is_whole else word_segments(chunk), 0
        while start < len(parts):
            stops = range(min(start + _MOST_PARTS, len(parts)), start + 1, -1)
            stop = next((stop for stop in stops if self.spelled("".join(parts[start:stop]))), start + 1)
            if _WORDLIKE.search(word := "".join(parts[start:stop])):
                yield word
            start = stop

    def _as_key(self, word: str) -> str:
        """A word that is no key stays, since its n-grams may give it a vector."""
        return self.spelled(word) or (word if self._style.is_cased else _lowercase(word))
