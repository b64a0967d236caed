"""Users' text in GitHub's Markdown, where it must not become markup, a link or a mention."""

import re
from collections.abc import Iterable

from checkfarm_core.text import shorten

_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$]|^[#+=-]|^\d(?=\d*[.)])")
# GitHub finds these in the rendered text, so no escape stops them. A word joiner does.
_MAGIC = re.compile(r"[@#](?=\w)|:(?=//|[\w+-]+:)|\bwww(?=\.)|\bGH-(?=\d)", re.IGNORECASE)
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def text(words: str, length: int = 300) -> str:
    """One line. Entities, unlike backslashes, also work inside HTML and tables."""
    line = shorten(" ".join(_CONTROLS.sub(" ", words).split()), length)
    inert = _MAGIC.sub(lambda match: f"{match[0]}\u2060", line)
    return _MARKUP.sub(lambda match: f"&#{ord(match[0])};", inert)


def block(code: str, language: str = "text", length: int = 4000) -> str:
    code = shorten(_CONTROLS.sub(" ", code.rstrip()), length)
    fence = "`" * max([2, *map(len, re.findall("`+", code))]) + "`"
    return f"{fence}{language}\n{code}\n{fence}"


def link(label: str, url: str | None) -> str:
    """Empty unless `url` is a plain web address."""
    return f"[{label}]({url})" if url and re.fullmatch(r"https?://[\w./:?=&%#~+-]+", url) else ""


def folded(summary: str, paragraphs: Iterable[str]) -> str:
    return "\n\n".join([f"<details><summary>{summary}</summary>", *paragraphs, "</details>"])
