"""What a tool returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from checkfarm_core.text import shorten

_MOST_CHARACTERS = 6000
# By exit code.
NEXT_STEPS = {
    0: "",
    1: "Mend the app, and run again. Without `pr`, build it first; `failed` runs only these.",
    2: "Nothing failed, but this is no pass. Settle what needs review, and run again.",
    3: "This says nothing about the app yet. Remove the cause above, and run again.",
}


@dataclass(frozen=True)
class Answer:
    text: str = ""
    document: dict[str, Any] | None = None
    frames: Sequence[Path] = ()
    is_error: bool = False


def told(lines: Sequence[str], *ending: str) -> str:
    """As many of `lines` as suit an agent's context, then what it must not miss."""
    kept: list[str] = []
    room = _MOST_CHARACTERS
    for line in (shorten(line, 1000) for line in lines):
        if (room := room - len(line) - 1) < 0:
            kept.append(f"… and {len(lines) - len(kept)} more lines.")
            break
        kept.append(line)
    return "\n".join([*kept, *filter(None, ending)])
