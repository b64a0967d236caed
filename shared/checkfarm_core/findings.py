"""What an audit found, and how the baseline knows it again."""

import re
from typing import Literal

from pydantic import Field

from checkfarm_core.geometry import Rect
from checkfarm_core.models import Message

Audit = Literal["a11y", "locale", "usage-descriptions", "privacy-manifest"]
Strictness = Literal["warn", "strict"]
# `known` is in the baseline. `review` is for a person to judge.
Level = Literal["fail", "review", "warn", "known"]
# A finding's rule, and its element's role, label and identifier.
Accepted = tuple[str, str, str, str]


def comparable(entry: Accepted) -> Accepted:
    """A count or a time in a label does not make an old finding new, nor does a row's number."""
    rule, role, label, identifier = entry
    return (
        rule,
        role.removeprefix("XCUIElementType").lower(),
        re.sub(r"\d+", "#", label),
        re.sub(r"\d+", "#", identifier),
    )


def identity_of(entry: Accepted, screen: str, message: str, level: Level) -> tuple[str, ...]:
    """An element with no name is told apart by its screen, and the build by the message."""
    return *entry, "" if any(entry[2:]) else screen or message, level


class Subject(Message):
    role: str = Field(examples=["Button"])
    label: str = ""
    identifier: str = ""
    rect: Rect

    def __str__(self) -> str:
        name = self.label or self.identifier
        return f'{self.role} "{name}"' if name else self.role
