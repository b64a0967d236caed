"""The app's string catalogs: what each key says, and which literals can stand for it."""

import json
import plistlib
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from xml.parsers.expat import ExpatError

from checkfarm_client.impact.outlines import HOLE
from checkfarm_core.checks.documents import walk_strings
from checkfarm_core.locales.catalogs import stringsdict_entries, xcstrings_tables
from checkfarm_core.locales.tables import parse_strings
from checkfarm_core.text import decode

# A key, then its language or plural form, then the text.
Entries = dict[str, dict[str, str]]

_ARGUMENT = re.compile(
    r"%(?:\d+\$)?(?:#@\w+@|[-+#0]*\d*(?:\.\d+)?[hlqzt]*[@dDuUxXfegcsSi])|\{\{.*?\}\}|%?\{\w+\}"
)
_PLURAL_FORM = re.compile(r"(?:#(?:[012]|one|few|many|other))+$")
_JSON_PLURAL_FORM = re.compile(r"[_.](?:zero|one|two|few|many|other|plural)$")
_WORD = re.compile(r"[^\W_]+")


def read_catalog(path: str, data: bytes | None, language: str | None = None) -> Entries | None:
    """None when it cannot be read. With `language`, only what is or may be in that one."""
    suffix = posixpath.splitext(path)[1].lower()
    entries: Entries = defaultdict(dict)
    if data is None:
        return entries
    try:
        if suffix == ".xcstrings":
            catalog = json.loads(decode(data))
            only = language and catalog.get("sourceLanguage")
            for each in catalog["strings"].values() if only else ():
                each["localizations"] = {
                    code: unit
                    for code, unit in each.get("localizations", {}).items()
                    if code == only
                }
            tables = xcstrings_tables(catalog, "")
        elif suffix == ".json":
            found = walk_strings(json.loads(decode(data)))
            tables = {"": {"/" + ".".join(map(str, key)): text for key, text in found}}
        else:
            is_rules = suffix == ".stringsdict"
            texts = stringsdict_entries(plistlib.loads(data)) if is_rules else parse_strings(data)
            tables = {"": {f"/{key}": text for key, text in texts.items()}}
    except (ValueError, ExpatError, RecursionError, AttributeError, KeyError):
        return None
    form = _JSON_PLURAL_FORM if suffix == ".json" else _PLURAL_FORM
    for code, table in tables.items():
        for key, text in table.items():
            entries[form.sub("", key[1:])][code + key] = text
    return entries


def with_holes(text: str) -> str:
    return _ARGUMENT.sub(HOLE, text).replace("%%", "%")


def spellings(key: str) -> Iterator[str]:
    """The literals that look `key` up. i18next lets code leave out a prefix of it."""
    yield (key := with_holes(key))
    while " " not in key and (key := key.partition(".")[2]):
        yield key


def literal_key(text: str) -> str:
    """Without i18next's `namespace:`."""
    return with_holes(text if " " in text else text.rpartition(":")[2])


def is_template(literal: str) -> bool:
    """One that code builds a key from, like `"settings.\\(name)"` or `"settings." + name`."""
    is_open = HOLE in literal or literal.endswith((".", "_"))
    return is_open and " " not in literal and len(literal.replace(HOLE, "")) > 3


def fills(template: str, text: str) -> bool:
    """Whether `text` can be made of it. Scans once, so nothing makes it backtrack."""
    first, *middle, last = (template if HOLE in template else template + HOLE).split(HOLE)
    if not (text.startswith(first) and text.endswith(last)):
        return False
    at = len(first)
    for part in middle:
        if (at := text.find(part, at)) < 0:
            return False
        at += len(part)
    return at <= len(text) - len(last)


def symbol(name: str) -> str:
    """Equal for a key and the member that Xcode or a generator makes of it."""
    return "".join(_WORD.findall(with_holes(name))).lower()


class Texts:
    """What a literal shows in the app's base language."""

    def __init__(self, catalogs: Iterable[Entries]) -> None:
        self._by_key: dict[str, list[str]] = defaultdict(list)
        for entries in catalogs:
            for key, forms in entries.items():
                self._by_key[with_holes(key)] += map(with_holes, forms.values())

    def of(self, literal: str) -> list[str]:
        """The newest first. More than one for a plural, or a text that the change edits."""
        found = self._by_key.get(with_holes(literal)) or self._by_key.get(literal_key(literal))
        return list(dict.fromkeys(found or [with_holes(literal)]))
