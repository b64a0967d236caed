"""What the engine counts on from any driver, tried on the Settings app or a page like it.

The tests run it on the virtual iPhone and on Chromium, and `checkfarm doctor --selftest` on a
real simulator.
"""

import io
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import TypeVar

from PIL import Image

from checkfarm_core.checks.conditions import Conditions
from checkfarm_core.errors import CheckfarmError
from checkfarm_core.geometry import Point
from checkfarm_core.screens.model import Element, Screen
from checkfarm_core.screens.reach import touch_point
from checkfarm_worker.engine.device import App, Device, DeviceError, Scene, ScreenUnreadable, Wanted

SETTINGS = App("com.apple.Preferences", locale="en")
_PATIENCE_SECONDS = 20

T = TypeVar("T")


@dataclass(frozen=True)
class Sample:
    """An app with a search field, and a long list whose "General" leads to "About"."""

    app: App
    absent: App
    has_keyboard: bool = True


IOS = Sample(SETTINGS, App("dev.checkfarm.no-such-app"))


class Broken(CheckfarmError):
    pass


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Broken(otherwise)


def _await(device: Device, find: Callable[[Screen], T | None], what: str) -> T:
    """What `find` gives on two reads that agree."""
    give_up, before = time.monotonic() + _PATIENCE_SECONDS, None
    while time.monotonic() < give_up:
        try:
            screen = device.read()
        except ScreenUnreadable:
            time.sleep(0.1)
            continue
        if screen.layout == before and (found := find(screen)):
            return found
        before = screen.layout
    raise Broken(f"It never saw {what}.")


def _find(device: Device, label: str) -> tuple[Element, Point]:
    def find(screen: Screen) -> tuple[Element, Point] | None:
        named = (e for e in screen.shown if e.label == label and e.type != "NavigationBar")
        return next(((e, point) for e in named if (point := touch_point(screen, e))), None)

    return _await(device, find, f'"{label}"')


def reads_the_screen(device: Device, sample: Sample = IOS) -> None:
    _find(device, "General")
    screen = device.read()
    _require(not screen.system and not screen.cut_off, "The app's tree is not whole.")
    _require(device.app_state() == "foreground", "The app is not said to be in front.")


def takes_a_frame(device: Device, sample: Sample = IOS) -> None:
    _find(device, "General")
    width, height = device.read().size
    with closing(Image.open(io.BytesIO(device.frame()))) as frame:
        fits = abs(frame.height / frame.width - height / width) < 0.01
        _require(fits, f"A frame of {frame.size} does not fit a screen of {width} by {height}.")


def taps_and_relaunches(device: Device, sample: Sample = IOS) -> None:
    device.tap(_find(device, "General")[1])
    _find(device, "About")
    device.launch(sample.app)
    _require(device.app_state() == "foreground", "The app is not in front after a relaunch.")


def drags_without_coasting(device: Device, sample: Sample = IOS) -> None:
    before, point = _find(device, "General")
    device.drag(point, Point(point.x, point.y - 80))
    moved = before.frame.y - _find(device, "General")[0].frame.y
    # A large title shrinks on the way, which moves the rows a little further.
    _require(40 <= moved <= 150, f"A drag of 80 points moved the list by {moved:g}.")


def types_and_clears(device: Device, sample: Sample = IOS) -> None:
    text = "it's -- añ"

    def field(screen: Screen) -> Element | None:
        return next((e for e in screen.fields if e.type == "SearchField"), None)

    def holds(content: str) -> Callable[[Screen], bool]:
        return lambda screen: any(each.content == content for each in screen.fields)

    device.tap(_await(device, field, "the search field").frame.centre)
    if sample.has_keyboard:
        _await(device, lambda screen: screen.keyboard, "the keyboard")
    _require(device.focus(), "No field has the focus after a tap on one.")
    device.type_text(text)
    _await(device, holds(text), "the typed text")
    device.clear_text()
    _await(device, holds(""), "an empty field")


def sets_and_restores_the_appearance(device: Device, sample: Sample = IOS) -> None:
    def await_shade(*, dark: bool) -> None:
        def is_so(_: Screen) -> bool:
            grey = Image.open(io.BytesIO(device.frame())).convert("L").resize((1, 1))
            return (grey.tobytes()[0] < 128) == dark

        _await(device, is_so, "a dark frame" if dark else "a light frame")

    with device.arranged(sample.app, Scene(Conditions(appearance=("dark",)))):
        device.launch(sample.app)
        await_shade(dark=True)
    await_shade(dark=False)


def refuses_an_app_that_is_not_there(device: Device, sample: Sample = IOS) -> None:
    try:
        device.launch(sample.absent)
    except DeviceError as error:
        _require(error.class_ == "launch", f"Its failure has the class {error.class_}: {error}")
    else:
        raise Broken("An app that is not installed was said to launch.")


def gathers_evidence(device: Device, sample: Sample = IOS) -> None:
    """Only a simulator that is a worker's own can."""
    monitor = device.monitor(sample.app, Wanted(video=True, memory=True))
    try:
        device.launch(sample.app)
        _find(device, "General")
        vitals = monitor.vitals(exact=True)
    finally:
        capture = monitor.stop()
    _require(capture.video and not capture.notes, " ".join(capture.notes))
    _require(vitals.memory_mb, "The app's memory was not measured.")
    _require(vitals.hangs is not None, f"The log was not followed. {capture.log[:300]}")
    _require(vitals.crash is None, f"A relaunch was taken for a crash: {vitals.crash}")


Term = Callable[[Device, Sample], None]
TERMS: tuple[Term, ...] = (
    reads_the_screen,
    takes_a_frame,
    drags_without_coasting,
    types_and_clears,
    sets_and_restores_the_appearance,
    refuses_an_app_that_is_not_there,
    # Settings may open again where it was left, so this one is the last to need its first page.
    taps_and_relaunches,
)
SIMULATOR_TERMS = (gathers_evidence, *TERMS)


def hold_to(term: Term, device: Device, sample: Sample = IOS) -> None:
    """Raises CheckfarmError if the device breaks it."""
    device.prepare(sample.app, "none")
    device.launch(sample.app)
    term(device, sample)
