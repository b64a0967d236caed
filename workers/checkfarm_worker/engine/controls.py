"""Describes a control for a recording, and finds it again."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, filterfalse
from typing import Literal

from checkfarm_core.checks.matching import at_place, at_place_or_row, without_echoes
from checkfarm_core.recordings import Control
from checkfarm_core.screens.model import Element, Screen, reading_order
from checkfarm_core.screens.names import name_of, names_of
from checkfarm_core.screens.reach import present
from checkfarm_core.screens.rows import gist, is_numbered, row_texts, stable
from checkfarm_core.text import mentions
from checkfarm_worker.engine.anchors import Anchors
from checkfarm_worker.engine.lens import Lens
from checkfarm_worker.engine.risks import commits

Miss = Literal["gone", "row_gone", "several"]

_NUMBER = re.compile(r"\d+")
_FIGURE = re.compile(r"\d+(?:[:./-]\d+)*")
_NEIGHBOURS = 4


@dataclass(frozen=True)
class Sighting:
    element: Element | None = None
    miss: Miss = "gone"
    has_twins: bool = False
    by_place: bool = False  # Nothing but its place says that it is the one.


class Controls:
    def __init__(self, lens: Lens) -> None:
        self.anchors = Anchors(lens)
        self._lens = lens

    def describe(
        self,
        screen: Screen,
        element: Element,
        *,
        step: str = "",
        hints: Sequence[str] = (),
        place: int | None = None,
        by_row: bool = False,
        by_id: bool = False,
    ) -> Control:
        """`hints` are texts that may name its row; `place` is one that the step asked for."""
        lens = self._lens
        name = lens.as_spelled(name_of(screen, element), [step])
        peers = _peers(screen, element)
        control = Control(
            type=element.type,
            name=name,
            id=lens.base(element.id),
            frame=element.frame,
            in_cell=element.cell is not None,
            scrolls=element.scroller is not None,
            key=not element.of_app,
            by_id=by_id,
            peers=len(peers),
            rank=peers.index(element) if element in peers else 0,
            neighbours=self.neighbours(screen, element),
        )
        twins = self.twins(screen, control)
        control = self._with_lasting_name(screen, control, twins, step)
        if place is not None and at_place_or_row(screen, twins, place, by_row) == [element]:
            update = {"by_place": True, "by_row": by_row, "place": place}
            return control.model_copy(update=update | {"twins": len(twins), "alike": len(twins)})
        control = self.anchors.anchored(screen, element, control, twins, hints)
        alike = sorted(self._alike(screen, control, twins), key=reading_order)
        return control.model_copy(
            update={
                "twins": len(twins),
                "alike": len(alike),
                "place": alike.index(element) if element in alike else 0,
            }
        )

    def locate(self, screen: Screen, control: Control) -> Sighting:
        twins = self.twins(screen, control)
        if not twins:
            return self._by_structure(screen, control)
        many = len(twins) > 1
        if control.by_place:
            found = at_place_or_row(screen, twins, control.place, control.by_row)
            return Sighting(found[0], has_twins=many) if found else Sighting(miss="row_gone")
        alike = self._alike(screen, control, twins)
        if not alike:
            return Sighting(miss="row_gone" if control.anchor else "gone")
        if len(alike) == 1 == control.alike:
            if not (control.in_cell or control.id or control.anchor) and _is_of_a_row(
                screen, alike[0]
            ):
                return Sighting()  # A row's Edit is not the bar's Edit that has gone.
            return Sighting(alike[0], has_twins=many)
        if len(alike) == control.alike and not commits(control.name, control.id):
            return Sighting(at_place(alike, control.place)[0], has_twins=True, by_place=True)
        return Sighting(miss="several")

    def twins(self, screen: Screen, control: Control) -> list[Element]:
        """The elements with the control's type, name and id, in the tree's order."""
        kin = self._kin(screen, control)
        if control.by_id:
            return without_echoes(present(screen, kin))
        for loosely in (False, True):
            if found := present(screen, self._named(screen, kin, control, loosely)):
                return without_echoes(found)
        return []

    def neighbours(self, screen: Screen, element: Element) -> tuple[str, ...]:
        """The names nearest to it in the tree: those before it after a <, the rest after a >."""
        named = {
            e: gist(self._lens.base(name))
            for e in screen.elements[max(element.order - 60, 1) : element.last + 60]
            if (name := e.label or e.placeholder) not in ("", element.label)
            and e.of_app
            and not e.nests_with(element)
        }
        before = [name for e, name in reversed(named.items()) if e.order < element.order]
        after = [name for e, name in named.items() if e.order > element.order]
        sides = map(dict.fromkeys, (before, after))
        return tuple(
            f"{mark}{name}"
            for mark, side in zip("<>", sides, strict=True)
            for name in list(side)[: _NEIGHBOURS // 2]
        )

    def _kin(self, screen: Screen, control: Control) -> list[Element]:
        """Ids that differ only in their numbers, such as row_3_edit, name a place."""
        wanted = _without_numbers(control.id)
        return [
            e
            for e in screen.elements
            if e.type == control.type
            and e.of_app != control.key
            and (
                any(_without_numbers(text) == wanted for text in self._lens.readings(e.id))
                if e.id
                else not wanted
            )
        ]

    def _named(
        self, screen: Screen, kin: list[Element], control: Control, loosely: bool
    ) -> list[Element]:
        names = {element: names_of(screen, element) for element in kin}
        if not control.name:
            return [element for element in kin if not names[element]]
        if control.by_start:
            names = {e: [name.split(", ")[0] for name in own] for e, own in names.items()}
        saying = self._lens.saying(control.name, chain(*names.values()), loosely=loosely)
        if loosely and commits(control.name, control.id):
            saying = set(filterfalse(is_numbered, saying))
        return [element for element in kin if not saying.isdisjoint(names[element])]

    def _with_lasting_name(
        self, screen: Screen, control: Control, twins: list[Element], step: str
    ) -> Control:
        """ "Inbox (3)" is "Inbox", unless the step gave the number or it sets the control apart."""
        name, start = control.name, control.name.split(", ")[0]
        if mentions(step, name) or any(mentions(step, n) for n in _FIGURE.findall(name)):
            return control
        options: list[dict[str, object]] = (
            [{"name": stable(name)}] if stable(name) not in ("", name) else []
        )
        if start != name and mentions(step, start):
            options.insert(0, {"name": start, "by_start": True})
        for option in options:
            lasting = control.model_copy(update=option)
            named = self._named(screen, self._kin(screen, control), lasting, True)
            if without_echoes(present(screen, named)) == twins:
                return lasting
        return control

    def _alike(self, screen: Screen, control: Control, twins: list[Element]) -> list[Element]:
        if control.anchor:
            twins = self.anchors.in_row(screen, twins, control)
        if control.anchor and len(twins) == 1 and not control.by_id:
            return twins
        return [e for e in twins if control.id in self._lens.readings(e.id)]

    def _by_structure(self, screen: Screen, control: Control) -> Sighting:
        """For a name that the app's tables cannot translate: its id, or its place in the tree."""
        if not control.name or self._lens.translator.knows(control.name) or control.by_place:
            return Sighting()
        kin = without_echoes(present(screen, self._kin(screen, control)))
        if control.anchor and (in_row := self.anchors.in_row(screen, kin, control)):
            kin = in_row
        elif control.twins > 1 or (control.anchor and not control.id):
            return Sighting(miss="row_gone")
        if control.id:
            kin = [e for e in kin if e.id == control.id or control.twins > 1]
            return Sighting(kin[0], has_twins=True) if len(kin) == 1 else Sighting()
        if commits(control.name):
            return Sighting()
        found = [
            e
            for e in kin
            if (e.cell is not None) == control.in_cell
            and not self._lens.translator.to_base(e.label)
            and len(peers := _peers(screen, e)) == control.peers
            and peers[control.rank] is e
        ]
        return Sighting(found[0], has_twins=True, by_place=True) if len(found) == 1 else Sighting()


def _is_of_a_row(screen: Screen, element: Element) -> bool:
    return element.cell is not None and bool(set(row_texts(screen, element)) - {element.label})


def _without_numbers(identifier: str) -> str:
    return _NUMBER.sub("#", identifier)


def _peers(screen: Screen, element: Element) -> list[Element]:
    scope = screen.within(element.cell) if element.cell else screen.elements
    same = [e for e in scope if e.type == element.type and e.cell is element.cell]
    return present(screen, [e for e in same if e.of_app == element.of_app])
