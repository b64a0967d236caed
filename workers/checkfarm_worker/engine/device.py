"""What the engine needs from a device, and how a device fails.

DeviceError          the attempt cannot go on; nothing is in doubt
├── ScreenUnreadable this read failed; the next may not
├── ActionRefused    nothing was sent; the action may be tried again
├── NoSuchOption     a wheel lacks the value, and stays as it was
├── OutcomeUnknown   the action may have happened; it is never sent again
└── AppCrashed       the app's fault, not the device's
"""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from checkfarm_core.checks.conditions import Conditions, Seed
from checkfarm_core.checks.model import Reset
from checkfarm_core.errors import CheckfarmError
from checkfarm_core.geometry import Point, Rect
from checkfarm_core.screens.model import Screen
from checkfarm_worker.engine.timing import Timing


class Stopped(Exception):
    """The attempt was cancelled, or its lease is lost."""


class DeviceError(CheckfarmError):
    def __init__(self, message: str, class_: str = "wda") -> None:
        super().__init__(message)
        self.class_ = class_


class ScreenUnreadable(DeviceError):
    pass


class ActionRefused(DeviceError):
    pass


class NoSuchOption(DeviceError):
    pass


class OutcomeUnknown(DeviceError):
    def __init__(self, message: str) -> None:
        super().__init__(message, "unknown_outcome")


class AppCrashed(DeviceError):
    pass


@dataclass(frozen=True)
class App:
    bundle: str
    path: Path | None = None
    args: Sequence[str] = field(default=(), repr=False)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    locale: str | None = None

    @property
    def build(self) -> str:
        """Equal for equal builds: a worker unpacks each into a folder named by its hash."""
        folder = self.path.parent.name if self.path else ""
        return folder if re.fullmatch("[0-9a-f]{64}", folder) else str(self.path)


AppState = Literal["foreground", "background", "not_running"]


@dataclass(frozen=True)
class Scene:
    """What a check wants of the device before the launch."""

    conditions: Conditions = field(default_factory=Conditions)
    seed: Seed = field(default_factory=Seed, repr=False)
    # Holds the files that those name, by their paths from the project's root.
    assets: Path = Path("/nonexistent")
    # By their paths in the app's data container.
    business: Mapping[str, bytes] = field(default_factory=dict)

    @property
    def keys(self) -> list[str]:
        """A locale is a matter of the launch alone."""
        asked = (*self.conditions.as_written(), *self.seed.as_written())
        return [key for key in asked if key != "locale"] + ["business"] * bool(self.business)


@dataclass(frozen=True)
class Wanted:
    """The evidence that costs something."""

    video: bool = False
    memory: bool = False


@dataclass(frozen=True)
class Vitals:
    """None for what was not measured."""

    crash: str | None = None  # How the app died, if the system says that it did.
    memory_mb: float | None = None
    hangs: int | None = None


@dataclass(frozen=True)
class Capture:
    log: str = field(default="", repr=False)
    video: bytes | None = field(default=None, repr=False)
    notes: Sequence[str] = ()
    # Looks for the crash report, which may come minutes later. It does not need the device.
    find_crash: Callable[[], str | None] | None = None


class Monitor:
    """Watches an app from before its launch. This one is for a device that cannot."""

    def __init__(self, wanted: Wanted) -> None:
        self._wanted = wanted

    def vitals(self, *, exact: bool) -> Vitals:
        """So far. With `exact`, it first waits for what the device is still writing."""
        return Vitals()

    def stop(self) -> Capture:
        return Capture(notes=["This device records no video."] if self._wanted.video else [])


class Device(Protocol):
    timing: Timing  # How often it is best read.

    def prepare(self, app: App, reset: Reset) -> list[str]:
        """Installs and resets. Returns a note for whatever of that it cannot do."""

    def arranged(self, app: App, scene: Scene) -> AbstractContextManager[None]:
        """Sets all of it or raises, and puts it back on the way out."""

    def monitor(self, app: App, wanted: Wanted) -> Monitor: ...

    def launch(self, app: App) -> None:
        """Quits the app if it is running, and starts it."""

    def app_state(self) -> AppState: ...

    def open_link(self, url: str) -> None: ...

    def push(self, payload: Path) -> None:
        """Delivers a notification to the app that was launched."""

    def read_file(self, path: str) -> bytes | None:
        """From the data container of the app that was launched, if it can be read."""

    def show_face(self, *, matching: bool) -> None:
        """Answers a Face ID or Touch ID prompt."""

    def read(self) -> Screen: ...

    def frame(self) -> bytes:
        """A picture of the screen, in any format that Pillow reads."""

    def tap(self, point: Point) -> None: ...

    def double_tap(self, point: Point) -> None: ...

    def long_press(self, point: Point) -> None: ...

    def swipe(self, start: Point, end: Point) -> None:
        """Lets go while moving, so a list coasts."""

    def drag(self, start: Point, end: Point) -> None:
        """Rests before letting go, so a list stops where it is put."""

    def focus(self) -> Rect | None:
        """The frame of the field that keys would go to; None when that is unknown."""

    def type_text(self, text: str) -> None: ...

    def clear_text(self) -> None:
        """Empties the field that has the focus."""

    def turn_wheel(self, wheel: Rect, value: str) -> None: ...

    def check_alive(self) -> None:
        """Raises unless it could run a check. It needs no app."""

    def close(self) -> None: ...
