"""The row that a control belongs to, and the text that tells that row from the others."""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache

from checkfarm_core.screens.model import Element, Screen
from checkfarm_core.screens.names import captions, on_one_line
from checkfarm_core.screens.roles import BARS, DIALOGS, FIELDS, SCROLLERS
from checkfarm_core.text import has_letters

# A container any taller that holds a lone control is a page, not a row.
_TALLEST_LONE_ROW = 130
_CLEARLY_TALLER = 4

_DIGITS = re.compile(r"\d+(?:[.,]\d+)*")
_UNITS = r"(?:s|m|h|d|w|y|secs?|seconds?|mins?|minutes?|hrs?|hours?|days?|weeks?|months?|years?)"
_COUNTED = r"(?:new|unread|items?|messages?|likes?|comments?|replies|views?|updates?|left)"
_DAY = r"(?:mon|tues|wednes|thurs|fri|satur|sun)day"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_VOLATILE = re.compile(
    rf"""
      \b\d{{1,2}}:\d\d(?::\d\d)?(?:\ ?[ap]\.?m\.?)?
    | \b\d{{4}}-\d\d-\d\d\b | \b\d{{1,2}}[/.]\d{{1,2}}[/.]\d{{2,4}}\b
    | \b(?:\d+|an?)\ ?{_UNITS}\ ago\b | (?:^|(?<=[,·•]\ ))\d+\ ?{_UNITS}$
    | \bjust\ now\b | (?:^|(?<=[,·•]\ ))(?:now|today|yesterday|new|unread|sale|online|offline)$
    | (?<=[,·•]\ )(?:today|yesterday|{_DAY}|{_MONTH}\ \d\d?|\d\d?\ {_MONTH})(?=$|\ ?[,·•])
    | \(\d+\+?\) | \b\d+\+?\ (?:{_COUNTED}\ )?{_COUNTED}\b | (?:^|(?<=[,·•]\ ))\d{{1,3}}\+?$
    """,
    re.I | re.X,
)
_FLEETING = re.compile(rf"\d+ \w+|{_MONTH}\.? \d\d?(?:, \d{{4}})?|\d\d? {_MONTH}\.? \d{{4}}", re.I)
_ACTION = re.compile(
    r"add|change|copy|delete|details|download|edit|more|open|remove|select|show|view", re.I
)


@lru_cache(maxsize=16384)
def stable(text: str) -> str:
    """The text without the times, ages, counts and badges that change between runs."""
    kept, removed = _VOLATILE.subn("", text)
    if not removed:
        return text
    return " ".join(re.sub(r"(?:\s*[,·•])+(\s*[,·•])", r"\1", kept).strip(" ,·•-").split())


@lru_cache(maxsize=16384)
def gist(text: str) -> str:
    """A text without what varies from run to run, as a recording keeps it."""
    return _DIGITS.sub("#", stable(text)).casefold()[:120]


def is_fleeting(text: str) -> bool:
    """A date or a count, which names a row only when nothing else does."""
    kept = stable(text).rstrip(", .")
    return not kept or _FLEETING.fullmatch(kept) is not None


def is_numbered(text: str) -> bool:
    """ "Report (1)": a count, or else the name of a copy."""
    return re.search(r"\(\d+\)", text) is not None


class Row:
    """What the row of a control says. All is empty for a control in no row."""

    def __init__(self, screen: Screen, control: Element, twins: Sequence[Element] = ()) -> None:
        self._screen, self._control = screen, control
        self._members = row_members(screen, control, twins)
        self._texts = [e for e in self._members if e.label and _is_row_text(e, control)]
        self._texts.sort(key=lambda e: -round(e.frame.height / 3) if e.type == "StaticText" else 0)
        self._sentences = [text.label for text in self._texts]
        # Outside a list, a link after a lone control is another action: "Save", "Cancel".
        self._links = [
            e
            for e in self._members
            if _may_be_a_name(e)
            and (e.cell or len(twins) > 1 or e.order < control.order or e.parent in self._texts)
        ]
        self.links = [link.label for link in self._links]

    @cached_property
    def texts(self) -> list[str]:
        """With its title first."""
        found = [self._linked_title(), *self.words, *self._sentences, *self.links]
        return list(dict.fromkeys(filter(None, found)))

    @cached_property
    def words(self) -> list[str]:
        """Its texts without their links, the largest first."""
        control, members = self._control, self._members
        found = list(map(own_words, self._texts))
        if control.cell and control.cell.label:
            found += [control.cell.label, *control.cell.label.split(", ")]
        # A row may be one button, or hold its title in a field.
        found = found or [e.content for e in members if e.type in FIELDS and e is not control]
        found = found or [
            e.label for e in members if e.is_control and e.label != control.label and control.cell
        ]
        return list(filter(None, found))

    def starts(self, *, linked: bool, titled: bool) -> set[str]:
        """What an anchor may start with. The row of Alice is not one that links to her."""
        links = [link.label for link in self._links if not titled or self._leads(link)]
        kinds = [links] if linked else [self.words, self._sentences]
        return {text for texts in kinds for text in (_leading(texts) if titled else texts)}

    @property
    def has_headline(self) -> bool:
        """Whether one text is clearly the largest."""
        heights = sorted(text.frame.height for text in self._texts)
        return len(heights) > 1 and heights[-1] - heights[-2] >= _CLEARLY_TALLER

    def _linked_title(self) -> str | None:
        """A row's title is often the link that opens it. One that other rows have is an action."""
        lone = (link for link in self._links if self._screen.link_counts[link.label] == 1)
        return next((link.label for link in lone if self._leads(link)), None)

    def _leads(self, link: Element) -> bool:
        return all(
            link.order < text.order and text.frame.height - link.frame.height < _CLEARLY_TALLER
            for text in self._texts
            if not (text is link.parent and text.label.startswith(link.label))
        )


def row_texts(screen: Screen, control: Element, twins: Sequence[Element] = ()) -> list[str]:
    return Row(screen, control, twins).texts


def _may_be_a_name(element: Element) -> bool:
    """A link with words of its own, which an icon's are not."""
    return (
        element.type == "Link"
        and any(child.type == "StaticText" for child in element.children)
        and not _ACTION.fullmatch(element.label)
    )


def _leading(texts: list[str]) -> list[str]:
    """The texts up to the first that is no time or badge; of a joined label, its start too."""
    for index, text in enumerate(texts):
        if has_letters(stable(text)):
            return [*texts[: index + 1], text.split(", ")[0]]
    return texts


def own_words(text: Element) -> str:
    """Of "Milk Edit Delete" with two links in it, "Milk"."""
    words = text.label
    for link in (child for child in text.children if child.type == "Link" and child.label):
        words = re.sub(rf"(?<!\w){re.escape(link.label)}(?!\w)", "", words, count=1, flags=re.I)
    return " ".join(words.split()).strip(" /|·") if words != text.label else words


def row_members(screen: Screen, control: Element, twins: Sequence[Element] = ()) -> list[Element]:
    """A cell; or else the nearest ancestor that holds one twin and a text; or else its line."""
    others = [twin for twin in twins if not twin.nests_with(control)]
    if control.cell and not _holds_any(control.cell, others):
        return screen.within(control.cell)
    if not (others or control.scroller):
        return []
    for ancestor in (control, *control.ancestors()):
        if ancestor.type in FIELDS and (caption := captions(screen, ancestor)):
            return [*caption, *screen.within(ancestor)]
        if ancestor is control:
            continue
        if ancestor.type in BARS or ancestor.type in DIALOGS:
            return []
        too_big = not others and ancestor.frame.height > _TALLEST_LONE_ROW
        if too_big or ancestor.type in SCROLLERS or _holds_any(ancestor, others):
            return _line_of(screen, ancestor, control, others)
        members = screen.within(ancestor)
        if texts := [e for e in members if e.label and _is_row_text(e, control)]:
            # A heading over a lone button, from edge to edge, is a short page and not a card.
            is_beside = any(on_one_line(text.frame, control.frame) for text in texts)
            return (
                members if others or is_beside or ancestor.frame.width < screen.frame.width else []
            )
    return []


def _holds_any(container: Element, elements: list[Element]) -> bool:
    first, last = container.order, container.last
    return any(first <= element.order <= last for element in elements)


def _line_of(
    screen: Screen, container: Element, control: Element, others: list[Element]
) -> list[Element]:
    """SwiftUI flattens stacks, which leaves a row nothing but its height on the screen."""
    band = control.frame.grown(6 if others else -1)
    beside = [other for other in others if on_one_line(other.frame, control.frame)]

    def is_nearest(element: Element) -> bool:
        def distance(twin: Element) -> float:
            return abs(twin.frame.centre.x - element.frame.centre.x)

        return all(distance(control) < distance(other) for other in beside)

    return [
        e
        for e in screen.within(container)
        if band.y <= e.frame.y + e.frame.height / 2 <= band.bottom
        and e.frame.height <= _TALLEST_LONE_ROW
        and is_nearest(e)
    ]


def _is_row_text(element: Element, control: Element) -> bool:
    if element.type not in ("StaticText", "Other") or not element.of_app:
        return False
    # React Native gives texts as Other. One as big as the control is a sibling, not a title.
    is_like_it = element.label == control.label or element.frame.height == control.frame.height
    if element.type == "Other" and (element.children or is_like_it):
        return False
    # A button's label, repeated on its child, says nothing about the row.
    parent = element.parent
    while parent and parent.type != "Cell" and parent.type not in SCROLLERS:
        if parent.is_control:
            return False
        parent = parent.parent
    return True
