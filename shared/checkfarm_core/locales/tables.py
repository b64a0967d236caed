"""Reads the string tables in an app's bundle."""

import json
import plistlib
import re
from pathlib import Path
from xml.parsers.expat import ExpatError

from checkfarm_core.locales.catalogs import stringsdict_entries, xcstrings_tables
from checkfarm_core.text import decode

Tables = dict[str, dict[str, str]]

MAX_TABLE_BYTES = 20_000_000

_MOST_NOTES = 5
_FORMATS = {
    ".strings": "a property list, or text in UTF-8 or UTF-16",
    ".stringsdict": "a property list",
    ".xcstrings": "valid JSON",
}
_TOKEN = re.compile(r'/\*.*?(?:\*/|\Z)|//[^\n]*|"((?:[^"\\]|\\.)*+)"?|([\w.$:-]+)|([=;])', re.S)
_ESCAPE = re.compile(r"\\(?:[Uu]([0-9a-fA-F]{4})|(.))", re.S)
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}


def read_tables(app: Path) -> Tables:
    return read_tables_with_notes(app)[0]


def read_tables_with_notes(app: Path) -> tuple[Tables, list[str]]:
    """Language, then `table/key`, then text; from the app, its frameworks and its bundles.

    The notes name the files that were left out.
    """
    tables: Tables = {}
    notes = []
    # A `.stringsdict` comes after its `.strings`, and wins as it does in iOS.
    for file in sorted((*app.rglob("*.lproj/*.strings*"), *app.rglob("*.xcstrings"))):
        if file.suffix not in _FORMATS or file.is_symlink() or not file.is_file():
            continue
        is_large = file.stat().st_size > MAX_TABLE_BYTES
        if (found := None if is_large else _read(app, file)) is None:
            limit = f"over {MAX_TABLE_BYTES // 10**6} MB"
            fault = limit if is_large else f"not {_FORMATS[file.suffix]}"
            notes.append(
                f"{file.relative_to(app)} in the build is {fault}, so nothing was translated by it."
            )
        for language, entries in (found or {}).items():
            tables.setdefault(language, {}).update(entries)
    if more := len(notes[_MOST_NOTES:]):
        notes[_MOST_NOTES:] = [f"Other string tables that were left out: {more}."]
    return tables, notes


def _read(app: Path, file: Path) -> Tables | None:
    folder = file.parent if file.suffix == ".xcstrings" else file.parent.parent
    table, data = ":".join((*folder.relative_to(app).parts, file.stem)), file.read_bytes()
    try:
        if file.suffix == ".xcstrings":
            return xcstrings_tables(json.loads(decode(data)), table)
        if file.suffix == ".stringsdict":
            entries = stringsdict_entries(plistlib.loads(data))
        else:
            entries = _strings(data)
    except Exception:  # plistlib lets through whatever its readers raise.
        return None
    return {file.parent.stem: {f"{table}/{key}": text for key, text in entries.items()}}


def parse_strings(data: bytes) -> dict[str, str]:
    """A property list, or `"key" = "text";` lines. What cannot be read translates nothing."""
    try:
        return _strings(data)
    except (ValueError, ExpatError, RecursionError):
        return {}


def _strings(data: bytes) -> dict[str, str]:
    if not data.startswith(b"bplist") and not (text := decode(data)).lstrip().startswith("<"):
        return _parse_text(text)
    entries = plistlib.loads(data)
    items = entries.items() if isinstance(entries, dict) else ()
    return {key: value for key, value in items if isinstance(value, str)}


def _parse_text(text: str) -> dict[str, str]:
    entries: dict[str, str] = {}
    pending: list[str] = []
    for token in _TOKEN.finditer(text):
        quoted, bare, sign = token.groups()
        if sign == ";":
            if len(pending) in (1, 2):
                entries[pending[0]] = pending[-1]
            pending = []
        elif quoted is not None or bare:
            pending.append(bare or _unescape(quoted))
    return entries


def _unescape(text: str) -> str:
    def character(match: re.Match[str]) -> str:
        return chr(int(match[1], 16)) if match[1] else _ESCAPED.get(match[2], match[2])

    # \U escapes are UTF-16 units, so an emoji is two of them.
    units = _ESCAPE.sub(character, text).encode("utf-16", "surrogatepass")
    return units.decode("utf-16", "replace")
