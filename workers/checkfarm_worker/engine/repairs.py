"""Heals that need no model."""

from dataclasses import dataclass
from typing import Literal

from checkfarm_core.checks.matching import without_echoes
from checkfarm_core.recordings import Action, Control, Signature
from checkfarm_core.screens.model import Element, Screen
from checkfarm_core.screens.names import CAPTIONED, name_of
from checkfarm_core.screens.reach import present
from checkfarm_core.screens.roles import FIELDS
from checkfarm_core.screens.rows import Row, gist, row_texts
from checkfarm_core.text import fold
from checkfarm_worker.engine.job import Kit
from checkfarm_worker.engine.ranking import Features, choose, choose_among_twins
from checkfarm_worker.engine.risks import commits, is_news, reports_trouble, words_of
from checkfarm_worker.engine.signatures import Look

_DEFERRING = ("not now", "maybe later", "later", "remind me later", "no thanks", "no, thanks")
_CLOSING = ("close", "dismiss")
_ACKNOWLEDGING = ("ok", "okay", "got it", "done", "skip")
_CAPTION_REACH = 3  # Texts.


@dataclass(frozen=True)
class Proposal:
    """Act on another element, or the same; first close what is in the way; or leave it out."""

    kind: Literal["swap", "keep", "dismiss", "skip"]
    why: str
    element: Element | None = None


def features_of(control: Control) -> Features:
    return Features(
        control.type, control.name, control.id, control.frame, control.neighbours, control.scrolls
    )


class Repairs:
    def __init__(
        self, kit: Kit, screen: Screen, action: Action, successor: Signature | None = None
    ) -> None:
        self._kit = kit
        self._screen = screen
        self._action = action
        self._successor = successor
        self._recorded = Look.recorded(action.screen).tokens

    def propose(self) -> Proposal | None:
        kit, screen, action, successor = self._kit, self._screen, self._action, self._successor
        if kit.lens.blind or screen.system or screen.blank or screen.busy or self.shows_trouble:
            return None
        if button := self._dismiss_button():
            return Proposal("dismiss", "a sheet was in the way", button)
        is_recorded_screen = kit.signer.resembles(screen, action.screen)
        if not is_recorded_screen and successor and self._is_skippable(successor):
            return Proposal("skip", "its screen is no longer shown")
        if action.point or not (
            is_recorded_screen or kit.signer.is_reworded(screen, action.screen)
        ):
            return None
        # A dialog's words are its question, and what is sent or deleted is named around it.
        is_grave = action.control is not None and commits(action.control.name, action.control.id)
        if not is_recorded_screen and (screen.dialog or is_grave):
            return None
        if action.control is None:
            return Proposal("keep", "the screen was reworded", screen.root)
        sighting = kit.controls.locate(screen, action.control)
        if sighting.element:
            if is_recorded_screen or sighting.by_place:
                return None
            return Proposal("keep", "the screen was reworded", sighting.element)
        if sighting.miss == "several":
            return self._among_twins(action.control)
        return self._changed_control(action.control)

    @property
    def shows_trouble(self) -> bool:
        """A new message of failure is the app's answer, and is never healed away."""
        return any(map(reports_trouble, self._new_texts(in_cells=True)))

    def _new_texts(self, *, in_cells: bool = False) -> list[str]:
        known = self._recorded | (
            Look.recorded(self._successor).tokens if self._successor else set()
        )
        return [
            self._kit.lens.base(e.label)
            for e in self._screen.content
            if e.label and (in_cells or not e.cell) and self._kit.signer.token(e) not in known
        ]

    def was_there(self, element: Element) -> bool:
        return self._kit.signer.token(element) in self._recorded

    def features(self, element: Element) -> Features:
        kit, screen = self._kit, self._screen
        name = kit.lens.base(name_of(screen, element))
        control = self._action.control
        # A field known by its caption was there if that caption was.
        was_there = self.was_there(element) and (
            bool(element.label or element.placeholder)
            or not name
            or any(token[1] == gist(name) for token in self._recorded)
        )
        if control and element.type == control.type and fold(name) == fold(control.name):
            was_there &= kit.lens.base(element.id) != control.id
        elif (
            control
            and not (element.label or element.placeholder)
            and control.id == element.id != ""
        ):
            was_there = False
        return Features(
            element.type,
            name,
            kit.lens.base(element.id),
            element.frame,
            kit.controls.neighbours(screen, element),
            scrolls=element.scroller is not None,
            was_there=was_there,
            one_of_a_set=self._is_one_of_a_set(element),
        )

    def _is_one_of_a_set(self, element: Element) -> bool:
        if element.cell:
            texts = row_texts(self._screen, element)
            return not texts or texts[0] == name_of(self._screen, element)
        return any(
            e is not element
            and e.type == element.type
            and e.label != element.label
            and e.frame[2:] == element.frame[2:]
            for e in self._screen.content
        )

    def _is_skippable(self, successor: Signature) -> bool:
        action, control = self._action, self._action.control
        only_moves_on = action.verb == "tap" and action.effect == "content" and control is not None
        return (
            only_moves_on
            and control is not None
            and not (control.twins > 1 or control.in_cell or commits(control.name, control.id))
            and self._kit.signer.resembles(self._screen, successor)
        )

    def _dismiss_button(self) -> Element | None:
        screen, control = self._screen, self._action.control
        is_dialog = screen.dialog is not None and not self.was_there(screen.dialog)
        is_buried = control is not None and any(
            e.type == control.type
            and self._kit.lens.says(name_of(screen, e), control.name)
            and not self._kit.hands.point_on(screen, e)
            and not (e.scroller and not e.shown and present(screen, [e]))
            for e in screen.elements
        )
        if not (is_dialog or is_buried):
            return None
        buttons = [
            e
            for e in screen.content
            if e.type == "Button"
            and (is_dialog or not self.was_there(e))
            and self._kit.hands.point_on(screen, e)
        ]
        names = {e: fold(self._kit.lens.base(e.label)) or words_of(e.id) for e in buttons}
        # An offer can be put off. A notice may be an error in words that we do not know, so it
        # is closed only when it is plainly news. With a choice on offer, "OK" would be taking it.
        wanted: tuple[str, ...] = _DEFERRING
        if any(map(is_news, self._new_texts())):
            wanted += _CLOSING + (_ACKNOWLEDGING if len(buttons) == 1 else ())
        elif len(buttons) > 1 and not (screen.dialog and screen.dialog.type == "Alert"):
            wanted += _CLOSING
        for word in wanted:
            if found := [e for e, name in names.items() if name == word]:
                return found[0] if len(found) == 1 else None
        return None

    def _among_twins(self, control: Control) -> Proposal | None:
        if control.in_cell or control.twins > 1 or commits(control.name, control.id):
            return None
        twins = self._kit.controls.twins(self._screen, control)
        choice = choose_among_twins(features_of(control), [self.features(e) for e in twins])
        return Proposal("swap", choice.why, twins[choice.index]) if choice else None

    def _changed_control(self, control: Control) -> Proposal | None:
        # "The first" of one, outside any list, was never told by its place.
        if control.key or control.alike > 1 or (control.by_place and control.in_cell):
            return None
        elements = self.candidates(control)
        candidates = [self.features(element) for element in elements]
        choice = choose(features_of(control), candidates, self._screen.frame.height)
        if choice:
            return Proposal("swap", choice.why, elements[choice.index])
        return self._only_field(control)

    def _only_field(self, control: Control) -> Proposal | None:
        """A help text may have come between a field and its caption."""
        screen, says = self._screen, self._kit.lens.says
        if control.type not in FIELDS or control.peers > 1 or control.in_cell:
            return None
        fields = present(screen, [e for e in screen.elements if e.type == control.type])
        if len(fields) != 1 or fields[0].cell or fields[0].label or fields[0].placeholder:
            return None
        # Another field may have taken its place, under a caption of its own.
        if not (
            control.id and set(words_of(control.id).split()) <= set(words_of(fields[0].id).split())
        ):
            return None
        above = [e for e in screen.elements[: fields[0].order] if e.type == "StaticText"]
        if not any(says(text.label, control.name) for text in above[-_CAPTION_REACH:]):
            return None
        return Proposal("swap", "it is still the only field of its kind there", fields[0])

    def candidates(self, control: Control) -> list[Element]:
        """What the control may have become. Another row's control never is."""
        kit, screen = self._kit, self._screen
        same_type = [e for e in screen.elements if e.type == control.type and e.label]
        operable = [e for e in screen.elements if e.is_control or e.type == "Cell"]
        pool = without_echoes(present(screen, [e for e in {*operable, *same_type} if e.of_app]))
        groups: dict[tuple[str, str], list[Element]] = {}
        for element in pool:
            groups.setdefault((element.type, name_of(screen, element)), []).append(element)
        names_its_row = control.anchor[:1] == (control.name,)
        # A checkbox with no label goes by its row's text, until it is given one.
        if control.anchor and (not names_its_row or control.type in CAPTIONED):
            in_row = [
                e
                for twins in groups.values()
                for e in kit.controls.anchors.in_row(screen, twins, control)
                if not names_its_row or e.type == control.type
            ]
            if in_row or (not names_its_row and (control.in_cell or control.twins > 1)):
                return in_row
        # An id that every row has says nothing about which row.
        ids = [gist(e.id) for e in pool if e.id]
        return [
            twins[0]
            for twins in groups.values()
            if len(twins) == 1
            and not (twins[0].id and ids.count(gist(twins[0].id)) > 1)
            and (names_its_row or not _is_in_a_row(screen, twins[0]))
        ]


def _is_in_a_row(screen: Screen, element: Element) -> bool:
    """Outside a list, a line of links and buttons is a menu."""
    row = Row(screen, element)
    texts = row.texts if element.cell else row.words
    return bool(texts) and texts[0] != name_of(screen, element) and element.type == "Button"
