"""Works out the drags that bring a control into the clear."""

from typing import Literal

from checkfarm_core.geometry import Point, Rect
from checkfarm_core.screens.model import Element, Screen, is_scroll_bar
from checkfarm_core.screens.reach import viewport
from checkfarm_core.screens.roles import SCROLLERS

Drag = tuple[Point, Point]

MOST_DRAGS = 120

_STRIDE = 0.7
# A drag any shorter could be taken for a tap.
_SHORTEST = 40
_TAKES_DRAGS = frozenset({"Slider", "Switch", "Toggle", "PickerWheel", "Picker", "Map"})


def main_list(screen: Screen) -> Element | None:
    def area(scroller: Element) -> float:
        view = viewport(screen, scroller)
        return view.area if view else 0

    in_use = dict.fromkeys(e.scroller for e in screen.content if e.scroller)
    lists = [e for e in in_use if not screen.dialog or screen.dialog.contains(e)]
    return max(lists, key=area, default=None)


def drag_towards(screen: Screen, element: Element) -> Drag | None:
    """Goes by the row's frame, and moves the outermost list that keeps it out of sight."""
    place = element.place
    for scroller in reversed([a for a in element.ancestors() if a.type in SCROLLERS]):
        view = viewport(screen, scroller)
        if view is None or view.encloses(place):
            continue
        is_level = view.y <= place.y and place.bottom <= view.bottom
        if not is_level and scroller.frame.height > place.height * 1.5:
            return _drag(screen, view, 0, place.centre.y - view.centre.y)
        is_aside = scroller is element.scroller and (place.x < view.x or place.right > view.right)
        # Sideways on a table's row would be a swipe action, not a scroll.
        if is_aside and scroller.type != "Table":
            band = place._replace(x=view.x, width=view.width).clip(view) or view
            return _drag(screen, band, place.centre.x - view.centre.x, 0)
    # It is inside the list's bounds, and something small lies over it.
    view = viewport(screen, element.scroller) if element.scroller else None
    if view and element.shown:
        return _drag(screen, view, 0, place.centre.y - view.centre.y)
    return None


class Search:
    """Pages through a list whose far rows are not in the tree: to its end, then to its top."""

    def __init__(self) -> None:
        self._direction: Literal[1, -1, 0] = 1
        self._last: int | None = None

    def next_drag(self, screen: Screen) -> Drag | None:
        scroller = main_list(screen)
        view = viewport(screen, scroller) if scroller else None
        if not (scroller and view and self._direction) or screen.system:
            return None
        while self._direction:
            if screen.fingerprint != self._last and _may_move(
                screen, scroller, view, self._direction
            ):
                self._last = screen.fingerprint
                return _drag(screen, view, 0, self._direction * view.height)
            self._direction, self._last = -1 if self._direction == 1 else 0, None
        return None


def _may_move(screen: Screen, scroller: Element, view: Rect, direction: int) -> bool:
    """Pulling past the top refreshes a list or closes a sheet, so it is not tried."""
    inside = [e.place for e in screen.within(scroller)[1:] if e.of_app and (e.label or e.cell)]
    bars = [e for e in scroller.children if is_scroll_bar(e) and e.frame.height > e.frame.width]
    percent = "".join(filter(str.isdecimal, bars[0].value)) if bars else None
    if direction < 0:
        above = any(place.y < view.y for place in inside)
        return above or (percent is not None and int(percent) > 0)
    return any(place.bottom > view.bottom - 60 for place in inside)


def _drag(screen: Screen, view: Rect, right: float, down: float) -> Drag | None:
    """Moves what is this far right of and below the view's centre towards it."""

    def stride(distance: float, room: float) -> float:
        length = min(max(abs(distance), _SHORTEST), room * _STRIDE)
        return 0 if not distance else length if distance > 0 else -length

    dx, dy = stride(right, view.width), stride(down, view.height)
    if max(abs(dx), abs(dy)) < _SHORTEST:
        return None
    y = view.centre.y + dy / 2
    grabbers = [e.frame for e in screen.shown if e.type in _TAKES_DRAGS]
    starts = [
        Point(view.x + view.width * share + dx / 2, y - dy * cut)
        for cut in (0, 0.3, 0.6)
        if not cut or abs(dy) * (1 - cut) >= _SHORTEST
        for share in ((0.5,) if dx else (0.5, 0.25, 0.75, 0.03))
    ]
    for avoided in (grabbers + (_inner_lists(screen, view) if dy else []), grabbers):
        for start in starts:
            if not any(frame.holds(start) for frame in avoided):
                return start, Point(start.x - dx, y - dy)
    return None


def _inner_lists(screen: Screen, view: Rect) -> list[Rect]:
    """A list within the list takes a drag that starts on it, if it has anywhere to go."""
    return [
        e.frame
        for e in screen.shown
        if e.type in SCROLLERS
        and not e.frame.encloses(view)
        and any(
            row.place.y < e.frame.y - 1 or row.place.bottom > e.frame.bottom + 1
            for row in screen.within(e)
        )
    ]


def swipe_across(area: Rect, direction: str, *, share: float) -> Drag:
    dx, dy = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}[direction]
    x, y = area.centre
    reach_x, reach_y = dx * area.width * share / 2, dy * area.height * share / 2
    return Point(x - reach_x, y - reach_y), Point(x + reach_x, y + reach_y)
