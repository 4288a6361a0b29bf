"""The steps that need a whole document, and so stand before the tokenizer."""

import html
import re

import regex

from embeddings.text.steps import Step, built_in

# No pattern can run past the next opening bracket, which keeps the time linear in the text.
_TAG = re.compile(r"""<(?:[!?][^<>]*|/?([A-Za-z][\w:-]*+)(?:[\s/](?:"[^"<]*"|'[^'<]*'|[^<>])*+)?)>""")
_HIDDEN_OPENING = re.compile(r"<!--|<(script|style)(?=[\s>])", re.IGNORECASE)
_INLINE_TAGS = frozenset(["a", "b", "em", "font", "i", "mark", "small", "strong", "u", "wbr"])
_BLOCK_TAGS = frozenset(["blockquote", "div", "li", "p", "title", "tr", *(f"h{n}" for n in range(1, 7))])
_MARKDOWN_LINK = re.compile(r"!?\[([^\[\]\n]*+)\]\([^()\[\]\n]*+\)")
_WIKI_LINK = re.compile(r"\[\[(?:[^\[\]|\n]*+\|)*+([^\[\]\n]*+)\]\]")
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*+[A-Za-z]")

_SENTENCE_END = regex.compile(
    r"""(?<![.!?…])[.!?…]++["'’”»)\]]*+(?=\s++[^\p{Ll}]) | [。！？।॥؟۔]++["”’」』）]*+ | \n[^\S\n]*+\n""",
    regex.VERBOSE,
)
_ABBREVIATION = regex.compile(r"(?r)\b(?:\p{Lu}|Mrs?|Ms|Dr|Prof|St|Sr|Jr|Gen|Gov|Sen|Rep|vs|e\.g|i\.e|cf)\Z")


@built_in
class StripMarkup(Step):
    """Removes HTML and XML tags, comments, scripts and styles, and the targets of Markdown and wiki links.

    Character references such as &amp; become their characters, and terminal colour codes go.
    """

    _takes_text = True
    _takes_tokens = False

    def __call__(self, text: str) -> str:
        if "\x1b" in text:
            text = _COLOUR_CODE.sub("", text)
        if "<" in text:
            text = _TAG.sub(_gap_for_tag, _without_hidden_parts(text))
        if "[" in text:
            text = _MARKDOWN_LINK.sub(r"\1", _WIKI_LINK.sub(r"\1", text))
        return html.unescape(re.sub(r"&#\d{8,};?", " ", text)) if "&" in text else text


@built_in
class SplitSentences(Step):
    """Ends a sentence, and so the context window, at closing punctuation and at a blank line.

    A full stop after an initial or a common English title, or before a small letter, ends none.
    """

    _takes_text = True
    _takes_tokens = False

    def __call__(self, text: str) -> list[str]:
        sentences, start = [], 0
        for end in _SENTENCE_END.finditer(text):
            if end[0] != "." or not _ABBREVIATION.match(text[max(0, end.start() - 6) : end.start()]):
                sentences.append(text[start : end.end()])
                start = end.end()
        return [sentence.strip() for sentence in (*sentences, text[start:]) if sentence.strip()]


def _gap_for_tag(tag: re.Match[str]) -> str:
    name = (tag[1] or "").lower()
    return "" if name in _INLINE_TAGS else "\n\n" if name in _BLOCK_TAGS else " "


def _without_hidden_parts(text: str) -> str:
    kept, start, position, never_closed = [], 0, 0, set()
    while opening := _HIDDEN_OPENING.search(text, position):
        position = opening.end()
        closer = f"</{opening[1].lower()}\\s*>" if opening[1] else "-->"
        if closer not in never_closed:
            if closing := re.compile(closer, re.IGNORECASE).search(text, position):
                kept.append(text[start : opening.start()])
                start = position = closing.end()
            else:
                never_closed.add(closer)
    return " ".join([*kept, text[start:]])
