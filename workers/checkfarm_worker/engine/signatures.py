"""Whether a screen is the one that was recorded, whatever its lists hold now."""

import re
from collections import Counter
from dataclasses import dataclass

from rapidfuzz import fuzz

from checkfarm_core.recordings import Mark, Signature
from checkfarm_core.screens.model import Element, Screen
from checkfarm_core.screens.reach import present
from checkfarm_core.screens.roles import CONTROLS
from checkfarm_core.screens.rows import gist
from checkfarm_worker.engine.lens import Lens

# A mark as a tuple, which is far quicker to hash: type, name, id.
Token = tuple[str, str, str]

_MOST_ROW_MARKS = 300
_MOSTLY_ALIKE = 0.7
_PARTS = re.compile(r" [|·-] ")


@dataclass(frozen=True)
class Look:
    """A signature, made for comparing."""

    system: bool
    title: str
    heading: str
    marks: frozenset[Token]
    rows: frozenset[Token]

    @classmethod
    def recorded(cls, signature: Signature) -> "Look":
        marks, rows = (
            frozenset((mark.type, mark.name, mark.id) for mark in part)
            for part in (signature.marks, signature.rows)
        )
        return cls(signature.system, signature.title, signature.heading, marks, rows)

    @property
    def tokens(self) -> frozenset[Token]:
        return self.marks | self.rows


class Signer:
    def __init__(self, lens: Lens) -> None:
        self._lens = lens
        self._latest: tuple[Screen, Look] | None = None

    def look(self, screen: Screen) -> Look:
        if self._latest is None or self._latest[0] is not screen:
            self._latest = screen, self._look(screen)
        return self._latest[1]

    def sign(self, screen: Screen) -> Signature:
        look = self.look(screen)
        # Controls come first: a heal asks which of them were there.
        rows = sorted(look.rows, key=lambda token: (token[0] == "StaticText", token))
        return Signature(
            size=screen.size,
            right_to_left=self._lens.translator.right_to_left,
            system=look.system,
            title=look.title,
            heading=look.heading,
            marks=tuple(Mark(type=t, name=n, id=i) for t, n, i in sorted(look.marks)),
            rows=tuple(Mark(type=t, name=n, id=i) for t, n, i in rows[:_MOST_ROW_MARKS]),
        )

    def token(self, element: Element) -> Token:
        name, base = element.label or element.placeholder, self._lens.base
        return element.type, name and gist(base(name)), element.id and gist(base(element.id))

    def _look(self, screen: Screen) -> Look:
        telling = [
            e
            for e in screen.elements[1:]
            if e.of_app
            and (e.label or e.is_control or e.type == "Cell")
            and not (
                e.type == "StaticText"
                and e.parent
                and e.parent.label == e.label
                and e.parent.is_control
            )
        ]
        telling = present(screen, telling)
        # A dialog's scroll views hold its own words, not rows.
        rows = [] if screen.dialog else [e for e in telling if e.scroller]
        marks = telling if screen.dialog else [e for e in telling if not e.scroller]
        distinct = {(e.type, e.label, e.placeholder, e.id): e for e in rows}
        texts = [e for e in telling if e.type == "StaticText" and not e.cell]
        return Look(
            system=screen.system,
            title=gist(self._lens.base(title_of(screen))),
            heading=self.token(texts[0])[1] if texts else "",
            marks=frozenset(map(self.token, marks)),
            rows=frozenset(map(self.token, distinct.values())),
        )

    def resembles(self, screen: Screen, signature: Signature) -> bool:
        now, then = self.look(screen), Look.recorded(signature)
        if now.system != then.system:
            return False
        if self._lens.blind and not now.system:
            return _shared(_structure(now), _structure(then)) >= 0.7
        if now.title and then.title:
            is_other = _is_another_page(now, then) or (
                bool(screen.page_title) and _has_other_controls(now, then)
            )
            return not is_other and (now.title == then.title or self._may_say(screen, then.title))
        alike = max(likeness(now.tokens, then.tokens), _likeness_around_lists(now, then))
        return alike > 0.6 or (alike >= 0.3 and bool(now.heading) and now.heading == then.heading)

    def _may_say(self, screen: Screen, title: str) -> bool:
        """One word may translate both "User" and "Users". A page's title has several parts."""
        shown, recorded = _PARTS.split(title_of(screen)), _PARTS.split(title)
        return len(shown) == len(recorded) and all(
            wanted in map(gist, self._lens.readings(part))
            for part, wanted in zip(shown, recorded, strict=True)
        )

    def likeness(self, screen: Screen, signature: Signature) -> float:
        now, then = self.look(screen), Look.recorded(signature)
        if self._lens.blind:
            return _shared(_structure(now), _structure(then))
        return likeness(now.tokens, then.tokens)

    def is_reworded(self, screen: Screen, signature: Signature) -> bool:
        """The same screen with a new title, or with its texts edited."""
        now, then = self.look(screen), Look.recorded(signature)
        if now.system or then.system or self._lens.blind:
            return False
        # The title is what changed, and a tab bar is on every screen, so neither is evidence.
        old, new = ({t for t in look.tokens if t[1] != look.title} for look in (then, now))
        old_texts = [token for token in old if token[0] != "Button"]
        kept = [
            token
            for token in old_texts
            if token in new
            or any(token[0] == t[0] and fuzz.ratio(token[1], t[1]) >= 70 for t in new - old)
        ]
        return (
            bool(kept)
            and len(kept) >= 0.6 * len(old_texts)
            and _shared(_structure(now), _structure(then)) >= 0.8
        )


def title_of(screen: Screen) -> str:
    if screen.dialog:
        return screen.dialog.label
    for bar in reversed(screen.shown):
        if bar.type == "NavigationBar":
            # Its identifier is its title, unless SwiftUI put a class's name there.
            titled = [e for e in screen.within(bar) if e.label and e.label == bar.id]
            texts = [e for e in bar.children if e.type == "StaticText"]
            return next((e.label for e in (*titled, *texts)), "")
    return screen.page_title


def _is_another_page(now: Look, then: Look) -> bool:
    """The pages of a wizard share a title, and none of their texts. So may a list's visits."""
    texts = {t for t in then.tokens if t[0] == "StaticText" and t[1] != then.title}
    is_list = len(texts) > 4 or any(token[0] == "Cell" for token in then.rows)
    return len(texts) >= 2 and not is_list and texts.isdisjoint(now.tokens)


def _has_other_controls(now: Look, then: Look) -> bool:
    """A site may give its list and its form one title. Links are often data, and are left out."""
    if likeness(now.tokens, then.tokens) >= _MOSTLY_ALIKE:
        return False
    ours, theirs = (
        {id_ or name for kind, name, id_ in look.tokens if kind in CONTROLS and kind != "Link"}
        for look in (now, then)
    )
    return len(ours & theirs) < 0.4 * min(len(ours), len(theirs))


def _likeness_around_lists(now: Look, then: Look) -> float:
    has_texts = any(token[0] == "StaticText" for token in then.marks)
    return likeness(now.marks, then.marks) if has_texts else 0


def likeness(a: frozenset[Token], b: frozenset[Token]) -> float:
    """From 0 to 1. A text weighs double: the same buttons turn up on many screens."""

    def weight(tokens: frozenset[Token]) -> int:
        return sum(2 if token[0] == "StaticText" else 1 for token in tokens)

    return 2 * weight(a & b) / (weight(a) + weight(b)) if a or b else 1


def _structure(look: Look) -> Counter[tuple[str, str]]:
    in_rows = {(kind, id_) for kind, _, id_ in look.rows}
    return Counter((kind, id_) for kind, _, id_ in look.marks) + Counter(in_rows)


def _shared(a: Counter[tuple[str, str]], b: Counter[tuple[str, str]]) -> float:
    return 2 * (a & b).total() / (a.total() + b.total()) if a or b else 1
