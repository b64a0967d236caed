"""Finds the app's sources in a checkout, and outlines them, through a cache."""

import hashlib
import json
import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from checkfarm_client.folder import write_whole
from checkfarm_client.git import GitFailed, git
from checkfarm_client.impact.diffing import read
from checkfarm_client.impact.files import OBJECTIVE_C, SCRIPTS, STORYBOARDS, is_vendored
from checkfarm_client.impact.outlines import Declaration, Outline, Phrase, Use, unparsed

# Anything larger is generated, or is data.
MAX_SOURCE_BYTES = 2**20

_GRAMMARS = ("tree-sitter-swift", "tree-sitter-javascript", "tree-sitter-typescript")
_TYPE_NAME = re.compile(rb"\b[A-Z]\w+")


class Checkout(Mapping[str, bytes]):
    """The working tree's files that git does not ignore, read when they are asked for."""

    def __init__(self, top: Path) -> None:
        self._top = top
        try:
            listed = git(top, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
            self._paths = dict.fromkeys(os.fsdecode(listed).split("\0")[:-1])
        except GitFailed:
            self._paths = dict.fromkeys(_walk(top))

    def __getitem__(self, path: str) -> bytes:
        return read(self._top / path) or b""

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)


def _walk(top: Path) -> Iterator[str]:
    for folder, inner, names in os.walk(top):
        inner[:] = [name for name in inner if name[0] != "." and not is_vendored(f"{name}/")]
        yield from (Path(folder, name).relative_to(top).as_posix() for name in names)


def outline(path: str, data: bytes | None, digests: bool = False) -> Outline:
    # The grammars load only when there is a source to read.
    from checkfarm_client.impact.scripts import outline_script
    from checkfarm_client.impact.storyboards import outline_storyboard
    from checkfarm_client.impact.swift import outline_swift

    if not data:
        return ()
    suffix = posixpath.splitext(path)[1].lower()
    if suffix in OBJECTIVE_C:
        # It is not parsed, so the Swift classes that it names may run at any time.
        uses = tuple(Use(name.decode()) for name in sorted(set(_TYPE_NAME.findall(data))))
        return (Declaration("", path, ("entry",), uses),)
    reader = outline_script if suffix in SCRIPTS else outline_swift
    if len(data) <= MAX_SOURCE_BYTES or suffix in STORYBOARDS:
        with suppress(RecursionError):
            return (outline_storyboard if suffix in STORYBOARDS else reader)(path, data, digests)
    return unparsed(path, hashlib.sha256(data).hexdigest())


class Outlines:
    """Kept in git's own folder, where no commit can write. A damaged cache is made again."""

    def __init__(self, file: Path | None = None) -> None:
        self._file = file
        self._stored: dict[str, Any] = {}
        self._known: dict[str, tuple[str, Outline]] = {}
        self._is_stale = False
        with suppress(OSError, ValueError, KeyError, TypeError):
            self._stored = dict(json.loads(file.read_bytes())[_version()]) if file else {}

    @classmethod
    def of_checkout(cls, top: Path) -> "Outlines":
        try:
            place = git(top, "rev-parse", "--git-path", "checkfarm-outlines.json")
        except GitFailed:
            return cls()
        return cls(top / os.fsdecode(place).removesuffix("\n"))

    def get(self, path: str, data: bytes) -> Outline:
        digest = hashlib.sha256(data).hexdigest()
        if self._known.get(path, ("",))[0] != digest:
            self._known[path] = digest, self._load(path, digest, data)
        return self._known[path][1]

    def _load(self, path: str, digest: str, data: bytes) -> Outline:
        with suppress(KeyError, TypeError, ValueError):
            if self._stored[path][0] == digest:
                return tuple(_declaration(*row) for row in self._stored[path][1])
        self._is_stale = True
        return outline(path, data)

    def save(self) -> None:
        if self._file and self._is_stale:
            with suppress(OSError):
                outlines = {_version(): self._known}
                write_whole(self._file, json.dumps(outlines, separators=(",", ":")))


def _declaration(
    owner: str, name: str, traits: Any, uses: Any, phrases: Any, *rest: str
) -> Declaration:
    lists = tuple(map(Use._make, uses)), tuple(map(Phrase._make, phrases))
    return Declaration(owner, name, tuple(traits), *lists, *rest)


@cache
def _version() -> str:
    """Changes with the code that makes outlines, so that none outlives it."""
    code = b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py")))
    return hashlib.sha256(code + " ".join(map(version, _GRAMMARS)).encode()).hexdigest()
