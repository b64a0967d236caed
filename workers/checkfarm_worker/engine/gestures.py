"""Each verb, done to a control that is within reach."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from checkfarm_core.geometry import Point, Rect
from checkfarm_core.locales.translator import Translator
from checkfarm_core.recordings import Verb
from checkfarm_core.screens.model import Element, Screen
from checkfarm_core.screens.reach import viewport
from checkfarm_core.text import fold, normalise
from checkfarm_worker.engine.device import (
    App,
    DeviceError,
    NoSuchOption,
    OutcomeUnknown,
)
from checkfarm_worker.engine.eyes import Eyes
from checkfarm_worker.engine.hands import Hands, Reached
from checkfarm_worker.engine.planner import AFRESH, Spot
from checkfarm_worker.engine.scrolling import main_list, swipe_across
from checkfarm_worker.engine.stops import StepStopped, StopKind
from checkfarm_worker.engine.targets import Targets

KEYS = {"return": "\n", "delete": "\b", "space": " ", "tab": "\t"}

# These confirm themselves, or need not change the screen, so nothing waits on their effect.
SELF_CONFIRMING = frozenset(
    {"type", "clear", "turn_on", "turn_off", "choose", "scroll_to", "wait_for", "relaunch"}
)

_MIRRORED = {"left": "right", "right": "left"}


@dataclass
class Gestures:
    hands: Hands
    eyes: Eyes
    translator: Translator
    app: App

    def perform(self, verb: Verb, at: Reached, text: str, failure: StopKind) -> None:
        """`failure` is what it counts as when the app does not take the action."""
        device, send = self.hands.device, self.hands.send
        match verb:
            case "tap":
                send(lambda: device.tap(at.point))
            case "double_tap":
                send(lambda: device.double_tap(at.point))
            case "long_press":
                send(lambda: device.long_press(at.point))
            case "open":
                send(lambda: device.open_link(text))
            case "relaunch":
                if text == AFRESH:
                    send(self._reset)
                send(lambda: device.launch(self.app))
            case "swipe":
                self._swipe(at, text)
            case "back":
                self._go_back(at.screen)
            case "press":
                key, _, times = text.partition(" ×")
                send(lambda: device.type_text(KEYS[key] * int(times or 1)))
            case "type":
                self._type(at, text, failure)
            case "clear":
                self._clear(at, failure)
            case "turn_on" | "turn_off":
                self._set_switch(at, verb == "turn_on", failure)
            case "choose":
                self._turn_wheel(at, text, failure)
            case "scroll_to" | "wait_for":
                pass

    def _reset(self) -> None:
        if undone := self.hands.device.prepare(self.app, "reinstall" if self.app.path else "data"):
            raise StepStopped("refused", f"The app was not reset. {undone[0]}")

    def _swipe(self, at: Reached, direction: str) -> None:
        if places := re.findall(r"(\S+), (\S+)", direction):
            first, last = (Spot(*place).on(at.screen.size) for place in places)
            self.hands.send(lambda: self.hands.device.swipe(first, last))
            return
        screen, area = at.screen, at.screen.frame
        if self.translator.right_to_left and self.translator.foreign:
            direction = _MIRRORED.get(direction, direction)
        if at.element is not screen.root:
            area = (at.element.cell or at.element).frame.clip(area) or area
            if direction in _MIRRORED:
                area = area._replace(y=at.point.y - 1, height=2)
            # A swipe within a small control would be a tap on it.
            area = _at_least(area, 160).clip(screen.frame) or area
        elif scroller := main_list(screen):
            area = viewport(screen, scroller) or area
        # Further than half way across a row would trigger its first action.
        start, end = swipe_across(area, direction, share=0.45)
        self.hands.send(lambda: self.hands.device.swipe(start, end))

    def _go_back(self, screen: Screen) -> None:
        button = Targets(screen, self.translator).back_button()
        if point := button and self.hands.point_on(screen, button):
            self.hands.send(lambda: self.hands.device.tap(point))
            return
        frame, y = screen.frame, screen.frame.centre.y
        start, end = Point(frame.x + 1, y), Point(frame.x + frame.width * 0.8, y)
        if self.translator.right_to_left:
            start, end = Point(frame.right - 1, y), Point(frame.x + frame.width * 0.2, y)
        self.hands.send(lambda: self.hands.device.swipe(start, end))

    def _set_switch(self, at: Reached, on: bool, failure: StopKind) -> None:
        if at.element.is_on == on:
            return
        self.hands.send(lambda: self.hands.device.tap(at.point))
        if not self._becomes(at.element, lambda switch: switch.is_on == on):
            raise StepStopped(
                failure, f"The switch was tapped, and stayed {'off' if on else 'on'}."
            )

    def _turn_wheel(self, at: Reached, option: str, failure: StopKind) -> None:
        """The tables may have several translations of the option, and the wheel has one."""
        values = self.translator.to_locale(option) or (option,)
        if not any(self._turns_to(at.element, value) for value in values):
            raise StepStopped(failure, f'The wheel did not turn to "{option}".')

    def _turns_to(self, wheel: Element, value: str) -> bool:
        try:
            self.hands.send(lambda: self.hands.device.turn_wheel(wheel.frame, value))
        except NoSuchOption:
            return False
        return self._becomes(wheel, lambda now: fold(now.value).startswith(fold(value)))

    def _clear(self, at: Reached, failure: StopKind) -> None:
        field = self._focus(at, failure)
        self.hands.send(self.hands.device.clear_text)
        # With no placeholder attribute, an empty field shows its placeholder as its value.
        if not self._becomes(
            field, lambda now: not now.content or not (now.placeholder or now.value in field.value)
        ):
            raise StepStopped(failure, "The field was cleared, and still holds text.")

    def _type(self, at: Reached, text: str, failure: StopKind) -> None:
        field = self._focus(at, failure)
        self.translator.add_own_text(text)
        try:
            self.hands.send(lambda: self.hands.device.type_text(text))
        except OutcomeUnknown:
            # It is never typed again. It counts if all of it, and nothing else, arrived.
            now = _same_as(field, self.eyes.settle())
            if not (now and _holds_exactly(now, field.content + text)):
                raise
            return
        if not self._becomes(field, lambda now: _has_taken(field, now, text)):
            raise StepStopped(failure, "The text was typed, and the field does not hold it.")

    def _focus(self, at: Reached, failure: StopKind) -> Element:
        """Keys go to whichever field has the focus, so none is sent until that is the one."""
        device, screen = self.hands.device, at.screen
        field = None if at.element is screen.root else at.element
        if field:
            self.hands.send(lambda: device.tap(at.point))
            if (focus := device.focus()) and focus.near(field.frame):
                return field
        for screen in self.eyes.watch():
            focus = device.focus()
            focused = [e for e in screen.fields if focus and focus.near(e.frame)]
            if focus is None and screen.keyboard and len(screen.fields) == 1:
                focused = screen.fields
            # The keyboard may have moved the field, or a search bar may have made a new one.
            wanted = field and _same_as(field, screen)
            if focused and (field is None or focused[0] is wanted or len(screen.fields) == 1):
                return focused[0]
        if focus is None and screen.keyboard:
            raise DeviceError(
                "It could not be told which field has the focus, so nothing was typed."
            )
        if field is None:
            raise StepStopped(
                "not_done", 'No field has the focus. Name one: Type "…" into "Email".'
            )
        raise StepStopped(failure, "The field did not take the focus, so nothing was typed.")

    def _becomes(self, element: Element, is_right: Callable[[Element], bool]) -> bool:
        """True too when the app has moved on, as it does after the last digit of a code."""
        for screen in self.eyes.watch():
            if screen.system or screen.blank:
                continue
            now = _same_as(element, screen)
            if is_right(now) if now else self.eyes.at_rest:
                return True
        return False


def _at_least(area: Rect, size: float) -> Rect:
    width, height = max(area.width, size), max(area.height, size)
    return Rect(area.centre.x - width / 2, area.centre.y - height / 2, width, height)


def _same_as(element: Element, screen: Screen) -> Element | None:
    """The element on a later read. Twins are told apart by their order, or else their frame."""

    def twins_under(parent: Element) -> list[Element]:
        is_twin = (parent.type, parent.id, parent.label) == (
            element.type,
            element.id,
            element.label,
        )
        return [parent] * is_twin + [e for child in parent.children for e in twins_under(child)]

    then, now = twins_under([element, *element.ancestors()][-1]), twins_under(screen.root)
    if len(then) == len(now):
        now = [now[then.index(element)]]
    else:
        now = [twin for twin in now if twin.frame.near(element.frame, 8)]
    return next((twin for twin in now if twin.shown), None)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, fold(text))) or fold(text)


def _holds_exactly(field: Element, text: str) -> bool:
    if field.type == "SecureTextField":
        return len(field.content) == len(text)
    return field.content == normalise(text)


def _has_taken(before: Element, now: Element, text: str) -> bool:
    if now.type == "SecureTextField":
        return len(now.content) >= len(text.rstrip("\n"))
    if now.value == now.placeholder == normalise(text):
        return True  # The tree cannot tell this from an empty field.
    if text.endswith("\n") or not normalise(text):
        return True  # Return may send the text and empty the field.
    # Fields group digits and change case, and a tree cuts long values at 512 bytes.
    was_cut = len(now.value.encode()) > 500
    has_text = _letters(text) in _letters(now.content) or fold(text) in fold(now.content)
    return now.value != before.value and (has_text or was_cut)
