"""Picks the text that identifies a control's row, and finds that row again."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from checkfarm_core.recordings import Control
from checkfarm_core.screens.model import Element, Screen
from checkfarm_core.screens.roles import FIELDS
from checkfarm_core.screens.rows import has_headline, is_numbered, own_words, row_texts, stable
from checkfarm_core.text import has_letters, mentions
from checkfarm_worker.engine.lens import Lens
from checkfarm_worker.engine.risks import commits

_ROW_REACH = 300
_TOTAL = re.compile(r"(?<!\S)\d[\d,.]*(?: [^\W\d]| ?/ ?\d)|: \d[\d,.]*$")


class Anchors:
    def __init__(self, lens: Lens) -> None:
        self._lens = lens

    def anchored(
        self,
        screen: Screen,
        element: Element,
        control: Control,
        twins: list[Element],
        hints: Sequence[str],
    ) -> Control:
        """The row's title, unless the step gave a text: a status that is unique today may be
        another row's tomorrow. More is added only to tell twins apart.
        """
        is_known_alone = element.type in FIELDS or not element.is_control
        if not element.of_app or (len(twins) == 1 and not element.cell and is_known_alone):
            return control
        shown = row_texts(screen, element, twins)
        texts = [self._lens.as_spelled(text, hints) for text in shown]
        forms = dict.fromkeys(form for text in texts for form in (text, stable(text)))
        named = [text for text in forms if text and any(mentions(hint, text) for hint in hints)]
        named = [a for a in named if not any(a != b and a in b for b in named)]
        calm = [stable(text) for text in texts if has_letters(stable(text))]
        if texts and not has_letters(stable(texts[0])) and has_headline(screen, element, twins):
            calm.insert(0, texts[0])  # An alarm's time, or an order's number.
        only_leads = element.type == "Link" and not commits(control.name, control.id)
        if len(twins) == 1 and not element.cell and (only_leads or control.name.isdecimal()):
            # Beside a pager's links stand its page and a total, such as "70 groups" or "Rows: 70".
            calm, texts = ([t for t in each if _is_a_name(t)] for each in (calm, texts))
        best = len(twins) + 1
        for text in dict.fromkeys((*named, *calm, *texts)):
            longer = control.model_copy(update={"anchor": (*control.anchor, text)})
            if not control.anchor:
                longer = self._made_strict(screen, longer, shown)
            sharing = self.in_row(screen, twins, longer)
            if element in sharing and len(sharing) < best:
                control, best = longer, len(sharing)
            if best == 1:
                break
        return control

    def in_row(self, screen: Screen, elements: list[Element], control: Control) -> list[Element]:
        """Those of `elements`, which are each other's twins, whose row has the control's anchor."""
        says, (first, *more) = self._lens.says, control.anchor
        borne = [(text, e) for e in screen.elements for text in _texts(e)]
        for loosely in (False, True):
            saying = self._lens.saying(first, (text for text, _ in borne), loosely=loosely)
            if loosely and control.exact:
                saying = {text for text in saying if not is_numbered(text)}
            found = []
            for element in _near([e for text, e in borne if text in saying], elements):
                texts = row_texts(screen, element, elements)
                if saying.intersection(_titles(texts) if control.titled else texts) and all(
                    any(says(text, other) or says(text, other, loosely=True) for text in texts)
                    for other in more
                ):
                    found.append(element)
            if found:
                return found
        return []

    def _made_strict(self, screen: Screen, control: Control, shown: list[str]) -> Control:
        """ "Report (1)" may be "Report" with a badge, or a copy of it."""
        first, saying = control.anchor[0], self._lens.saying
        labels = [element.label for element in screen.elements if element.label not in shown]
        has_copy = any(map(is_numbered, saying(first, labels, loosely=True)))
        titles = _titles(shown)
        titled = bool(saying(first, titles) or saying(first, titles, loosely=True))
        exact = has_copy or commits(control.name, control.id)
        return control.model_copy(update={"titled": titled, "exact": exact})


def _is_a_name(text: str) -> bool:
    return has_letters(text) and not _TOTAL.search(text)


def _titles(texts: list[str]) -> list[str]:
    """The texts up to the first that is no time or badge; of a joined label, its start too."""
    for index, text in enumerate(texts):
        if has_letters(stable(text)):
            return [*texts[: index + 1], text.split(", ")[0]]
    return texts


def _texts(element: Element) -> list[str]:
    if element.type in FIELDS:
        return [element.content] if element.content else []
    if element.type == "Cell" and ", " in element.label:
        return [element.label, *element.label.split(", ")]
    if element.type == "StaticText" and element.children:
        return [element.label, own_words(element)]
    return [element.label] if element.label else []


def _near(bearers: list[Element], elements: list[Element]) -> list[Element]:
    """The elements that may share a row with a bearer, which spares working out every row."""
    orders = [element.order for element in elements]
    near: list[Element] = []
    for bearer in bearers:
        for holder in (bearer, *bearer.ancestors()):
            held = elements[bisect_left(orders, holder.order) : bisect_right(orders, holder.last)]
            if held:
                y = bearer.place.y
                near += [e for e in held if len(held) == 1 or abs(e.place.y - y) < _ROW_REACH]
                break
        near += [
            e for e in elements[: bisect_right(orders, bearer.order)][-1:] if e.contains(bearer)
        ]
    return list(dict.fromkeys(near))
