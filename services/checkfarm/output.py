"""What commands print. Users' text is never markup, and never carries terminal escapes."""

import json
import logging
import os
import re
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.text import Text

from checkfarm_core.errors import CheckfarmError, Problem
from checkfarm_core.logs import JsonFormatter

JsonFlag = Annotated[
    bool, typer.Option("--json", help="Put one JSON document on stdout, and all else on stderr.")
]

_SLOW_SECONDS = 5
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """One line, with each control character spelt out."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """A reader that has left, as `head` does, must not end a suite or change its exit code."""
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


class Output:
    """Lines for people: on stdout, unless a JSON document is to go there."""

    def __init__(self, as_json: bool = False) -> None:
        self.console = _Console(
            stderr=as_json, markup=False, highlight=False, emoji=False, soft_wrap=True
        )

    def line(self, *parts: str | tuple[str, str]) -> None:
        """A part is a text, or a text and its style."""
        styled = [(part, "") if isinstance(part, str) else part for part in parts]
        self.console.print(Text.assemble(*((printable(text), style) for text, style in styled)))


class Transcript(Output):
    """Keeps the lines, for an answer to an agent."""

    def __init__(self) -> None:
        super().__init__(as_json=True)
        self.lines: list[str] = []

    def line(self, *parts: str | tuple[str, str]) -> None:
        self.lines.append("".join(printable(p if isinstance(p, str) else p[0]) for p in parts))


@contextmanager
def if_slow(text: str) -> Iterator[None]:
    """Says on stderr what is going on, once it has taken long enough to look like a hang."""
    timer = threading.Timer(_SLOW_SECONDS, Output(as_json=True).line, [text])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2), flush=True)


def describe(error: Exception) -> str:
    if isinstance(error, CheckfarmError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error}."
    return f"checkfarm met an internal error, a {type(error).__name__}. Please report it."


def print_error(message: str, code: int, problems: Sequence[Problem], as_json: bool) -> None:
    for line in [str(problem) for problem in problems] or message.split("\n"):
        print(printable(line), file=sys.stderr)
    if as_json:
        print_json({"error": message, "problems": list(map(asdict, problems)), "exitCode": code})


class _PlainFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        return printable(super().formatMessage(record))


def log_to_stderr(level: int, file: Path | None = None) -> None:
    """Libraries log only their warnings: at lower levels they print signed URLs."""
    formatters = {
        "text": _PlainFormatter("%(asctime)s %(levelname)s %(message)s"),
        "json": JsonFormatter(),
    }
    chosen = os.environ.get("CHECKFARM_LOG_FORMAT", "").strip().lower() or "text"
    if chosen not in formatters:
        raise CheckfarmError("CHECKFARM_LOG_FORMAT must be text or json.")
    handlers: list[logging.Handler] = [logging.StreamHandler()]
    handlers += [logging.FileHandler(file)] if file else []
    for handler in handlers:
        handler.setFormatter(formatters[chosen])
    logging.basicConfig(level=max(level, logging.WARNING), handlers=handlers)
    for package in ("checkfarm", "checkfarm_api", "checkfarm_worker"):
        logging.getLogger(package).setLevel(level)
