"""Picks the text that identifies a control's row, and finds that row again."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from checkfarm_core.recordings import Control
from checkfarm_core.screens.model import Element, Screen
from checkfarm_core.screens.roles import FIELDS
from checkfarm_core.screens.rows import Row, is_fleeting, is_numbered, own_words, stable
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
        row, is_grave = Row(screen, element, twins), commits(control.name, control.id)
        only_leads = (element.type == "Link" and not is_grave) or control.name.isdecimal()
        is_navigation = len(twins) == 1 and not element.cell and only_leads
        shown = row.words if is_navigation else row.texts
        if element.label in row.links and (is_grave or not _titles_its_row(element, row)):
            others = [text for text in shown if text != element.label]
            shown = shown if all(map(is_fleeting, others)) else others
        texts = [self._lens.as_spelled(text, hints) for text in shown]
        forms = dict.fromkeys(form for text in texts for form in (text, stable(text)))
        named = [text for text in forms if text and any(mentions(hint, text) for hint in hints)]
        named = [a for a in named if not any(a != b and a in b for b in named)]
        calm = [stable(text) for text in texts if has_letters(stable(text))]
        if row.links:
            calm.sort(key=is_fleeting)
        if texts and not has_letters(stable(texts[0])) and row.has_headline:
            calm.insert(0, texts[0])  # An alarm's time, or an order's number.
        if is_navigation:
            # Beside a pager's links stand its page and a total, such as "70 groups" or "Rows: 70".
            calm, texts = ([t for t in each if _is_a_name(t)] for each in (calm, texts))
        best = len(twins) + 1
        for text in dict.fromkeys((*named, *calm, *texts)):
            longer = control.model_copy(update={"anchor": (*control.anchor, text)})
            if not control.anchor:
                longer = self._made_strict(screen, longer, row)
            sharing = self.in_row(screen, twins, longer)
            if element in sharing and len(sharing) < best:
                control, best = longer, len(sharing)
            if best == 1:
                break
        if is_navigation or not control.anchor or control.anchor[0] in named:
            return control
        if element.type in FIELDS and mentions(control.anchor[0], control.name):
            return control  # A form's row, known by the field's caption.
        more = (self._lens.base(text) for text in _rival_titles(element, row))
        anchor = dict.fromkeys((*control.anchor, *filter(None, map(stable, more))))
        return control.model_copy(update={"anchor": tuple(anchor)})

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
                row = Row(screen, element, elements)
                starts = row.starts(linked=control.linked, titled=control.titled)
                if saying.intersection(starts) and all(
                    any(says(text, other) or says(text, other, loosely=True) for text in row.texts)
                    for other in more
                ):
                    found.append(element)
            if found:
                return found
        return []

    def _made_strict(self, screen: Screen, control: Control, row: Row) -> Control:
        """ "Report (1)" may be "Report" with a badge, or a copy of it."""
        first, saying = control.anchor[0], self._lens.saying
        labels = [element.label for element in screen.elements if element.label not in row.texts]
        has_copy = any(map(is_numbered, saying(first, labels, loosely=True)))

        def is_among(texts: set[str]) -> bool:
            return bool(saying(first, texts) or saying(first, texts, loosely=True))

        linked = is_among(set(row.links)) and not is_among(row.starts(linked=False, titled=False))
        titled = is_among(row.starts(linked=linked, titled=True))
        exact = has_copy or commits(control.name, control.id)
        return control.model_copy(update={"linked": linked, "titled": titled, "exact": exact})


def _is_a_name(text: str) -> bool:
    return has_letters(text) and not _TOTAL.search(text)


def _titles_its_row(link: Element, row: Row) -> bool:
    """Only beside other rows does it show that a link is a row's name, and not its action."""
    rows = link.cell.parent.children if link.cell and link.cell.parent else []
    return row.texts[0] == link.label and sum(each.type == "Cell" for each in rows) > 1


def _rival_titles(control: Element, row: Row) -> list[str]:
    """A link may be the title and a text its status, or the text the title and the link its
    author. Where the step names neither, the row must keep both.
    """
    links = [link for link in row.links if link != control.label and not is_fleeting(link)]
    calm = [text for text in row.words if has_letters(stable(text)) and not is_fleeting(text)]
    return [*calm[:1], *links] if links else []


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
