"""Whether two names of a control say the same thing. The vocabulary is English."""

import re
from functools import lru_cache

from rapidfuzz import fuzz

from checkfarm_core.text import fold

# What apps write for one thing, with the usual word first.
_SYNONYMS = (
    "continue|next|proceed|get started|start|begin|go|go on|go ahead|keep going|carry on|onward"
    "|move on|forward",
    "save|done|apply|update|finish|complete|confirm|ok|store|keep",
    "sign in|log in|login|signin|log on|sign on",
    "sign up|register|create account|create an account|join",
    "sign out|log out|logout",
    "add|new|create|+",
    "edit|change|modify|adjust",
    "open|view|show|see",
    "review|check|preview",
    "choose|select|pick",
    "delete|remove|trash",
    "skip|not now|later|maybe later|no thanks",
    "close|dismiss",
    "back|previous|go back",
    "search|find",
    "settings|preferences|options",
    "account|profile",
    "email|e-mail",
    "phone|telephone|mobile",
    "password|passcode",
    "notifications|alerts",
    "cart|basket|bag",
    "buy|purchase",
    "send|submit|post",
    "help|support",
)
_USUAL = {word: words.split("|")[0] for words in _SYNONYMS for word in words.split("|")}
_KNOWN = re.compile(
    "|".join(rf"(?<!\S){re.escape(word)}(?!\S)" for word in sorted(_USUAL, key=len, reverse=True))
)
# Any other added word may make it another control: "Continue as guest", "Save draft".
_NOUNS = frozenset({"step", "item", "changes", "details", "address", "number"})
_FILLER = _NOUNS | {
    "a",
    "an",
    "the",
    "my",
    "your",
    "this",
    "now",
    "please",
    "let's",
    "enter",
    "full",
}
_ORNAMENTS = frozenset("›»▸▾▼⌄↗•")
_NEGATION = re.compile(r"\b(?:not|no|don't|never|off|disable|hide|without|all|un\w+)\b")


@lru_cache(maxsize=4096)
def _essence(name: str) -> tuple[str, ...]:
    words = _KNOWN.sub(lambda match: _USUAL[match[0]], name).split()
    return tuple(word for word in words if word not in _FILLER) or tuple(words)


def _without_icons(name: str) -> str:
    """ "Add +" is "Add", and "Next ›" is "Next". "Volume +" is not "Volume"."""
    words = name.split()
    ornaments = _ORNAMENTS | {"+"} if {"add", "new", "create"}.intersection(words) else _ORNAMENTS
    return " ".join(word for word in words if word not in ornaments)


def name_likeness(a: str, b: str) -> float:
    """1 when equal, 0.9 when they mean the same, less when unsure, and -1 when they differ."""
    a, b = (fold(text).strip(" .!:*>→") for text in (a, b))
    if not (a and b):
        return 0
    if a == b:
        return 1
    if a == _without_icons(b) or b == _without_icons(a):
        return 0.9
    ours, theirs = _essence(a), _essence(b)
    nouns = [_NOUNS.intersection(name.split()) for name in (a, b)]
    if all(nouns) and nouns[0] != nouns[1]:
        return -1  # One may be added or dropped, and never swapped for another.
    if ours == theirs:
        return 0.9
    if any(pattern.findall(a) != pattern.findall(b) for pattern in (re.compile(r"\d+"), _NEGATION)):
        return -1
    if " ".join(ours) in _USUAL and " ".join(theirs) in _USUAL:
        return -1
    # Another spelling, or a plural.
    if len(ours) == len(theirs) and all(
        fuzz.ratio(x, y) >= 90 for x, y in zip(ours, theirs, strict=True)
    ):
        return 0.9
    return min(fuzz.ratio(a, b) / 100, 0.7)
