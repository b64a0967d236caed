"""Text that does not fit, lies on other text, or is too faint."""

import itertools
import re
from collections.abc import Iterator

from checkfarm_core.screens.model import Element
from checkfarm_core.text import has_letters
from checkfarm_worker.audits.mirroring import reads_right_to_left
from checkfarm_worker.audits.rules import Hit, View, rule

# WCAG's floor, for large text. iOS's own secondary text and blue buttons are between it and 4.5.
LEAST_CONTRAST = 3.0
# No pixel of a thin stroke has the text's whole colour: 3.2 to 1 has read as 2.8.
_THIN_STROKES = 0.9
_SLACK = 2
_HOLDERS = ("Cell", "Button", "Link")
_DOTS = re.compile(r"(?:\.\.\.|…)$")
_MAKE_ROOM = "Let it wrap, or give it more room."


def _cut(view: View, text: Element) -> str | None:
    """How the text is cut, if it is."""
    frame, screen = text.frame, view.screen.frame
    if not _slides(view, text) and (
        frame.x < screen.x - _SLACK or frame.right > screen.right + _SLACK
    ):
        return "runs off the screen"
    holder = next((up for up in text.ancestors() if up.type in _HOLDERS), None)
    if holder and holder.frame.area and not holder.frame.grown(_SLACK).encloses(frame):
        return f"runs out of its {holder.type.lower()}"
    # The tree holds the whole text, so only the frame shows that iOS has shortened it.
    if (
        not text.label.endswith(".")
        and not text.label.startswith("...")
        and (ink := view.ink(text))
    ):
        is_preview = len(text.label) > 80
        if not is_preview and ink.ends_in_dots(right_to_left=reads_right_to_left(text.label)):
            return "is drawn cut short, with an ellipsis"
    return None


def _slides(view: View, text: Element) -> bool:
    """In a carousel, the next card is meant to show in part."""
    screen = view.screen.frame
    for up in text.ancestors():
        crosses = up.frame.x < screen.x - _SLACK or up.frame.right > screen.right + _SLACK
        if crosses and up.scroller and up.frame != text.frame:
            return True
    return text.scroller is not None and text.scroller.frame.height < 4 * text.frame.height + 60


def _is_shortened(view: View, label: str) -> bool:
    """The app cut it itself. "Loading…" and "Save as…" end so in the base language too."""
    translator, stem = view.setting.translator, _DOTS.sub("", label).strip()
    if stem == label or len(stem) < 4 or translator.to_base(label) or translator.is_own(stem):
        return False
    return any(
        local.startswith(stem) and len(local) > len(stem) + 1 and not _DOTS.search(local)
        for _, local in translator.translations(bool)
    )


@rule("text-truncated", "locale", _MAKE_ROOM)
def text_truncated(view: View) -> Iterator[Hit]:
    for text in view.texts:
        if not has_letters(text.label) or view.setting.translator.is_own(text.label):
            continue
        if _is_shortened(view, text.label):
            yield Hit(text, f'"{text.label}" is the start of a longer text.')
        elif how := _cut(view, text):
            yield Hit(text, f'"{text.label}" {how}.')


@rule("text-clipped", "a11y", _MAKE_ROOM)
def text_clipped(view: View) -> Iterator[Hit]:
    for text in view.texts if view.setting.large_text else ():
        if how := _cut(view, text):
            yield Hit(text, f'At this text size, "{text.label}" {how}.')


@rule("text-overlap", "locale", "Constrain the two against each other, or let them wrap.")
def text_overlap(view: View) -> Iterator[Hit]:
    texts = [text for text in view.texts if has_letters(text.label)][:200]
    for first, second in itertools.combinations(texts, 2):
        shared = first.frame.clip(second.frame)
        if not shared or first.label == second.label or first.nests_with(second):
            continue
        # One layer passes under another: a pinned header, a sheet, a toast.
        if (first.scroller, first.cell) != (second.scroller, second.cell):
            continue
        lowest = min(first.frame.height, second.frame.height)
        if shared.width >= 6 and shared.height >= lowest / 2 and _inks_meet(view, first, second):
            yield Hit(first, f'"{first.label}" and "{second.label}" overlap.', (second,))


def _inks_meet(view: View, first: Element, second: Element) -> bool:
    """A label is often far wider than its words. Then there is a gap in the ink between the two."""
    wide, narrow = sorted((first, second), key=lambda text: -text.frame.width)
    if not wide.frame.grown(_SLACK).encloses(narrow.frame):
        return True
    ink = view.ink(wide)
    if ink is None:
        return False
    inked, reach = ink.mask.getprojection()[0], round(8 * ink.scale)
    edges = (round((x - wide.frame.x) * ink.scale) for x in (narrow.frame.x, narrow.frame.right))
    left, right = edges
    return any(inked[max(left - reach, 0) : max(left - 2, 0)]) or any(
        inked[right + 2 : right + reach]
    )


@rule("text-contrast", "a11y", "Darken the text or lighten what is behind it, to 4.5 to 1.")
def text_contrast(view: View) -> Iterator[Hit]:
    # A button with no text of its own in the tree may be an icon, which needs 3 to 1 as well.
    bare = [e for e in view.elements if e.type == "Button" and e.label and not e.children]
    for element in (*view.texts, *bare):
        if not element.enabled or not all(up.enabled for up in element.ancestors()):
            continue
        # Of a column that has mostly slid out of its table, only a border may be left.
        band = element.scroller.frame.clip(view.screen.frame) if element.scroller else None
        if band and (
            (part := element.frame.clip(band)) is None or part.width < element.frame.width / 2
        ):
            continue
        ink = view.ink(element) if any(map(str.isalnum, element.label)) else None
        if ink and ink.contrast < LEAST_CONTRAST * _THIN_STROKES:
            colours = " on ".join("#" + bytes(each).hex() for each in (ink.colour, ink.paper))
            yield Hit(element, f"Its contrast is {ink.contrast:.1f} to 1: {colours}.")
