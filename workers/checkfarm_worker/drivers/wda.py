"""A device that is driven through WebDriverAgent. By itself, it neither installs nor resets."""

import base64
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from checkfarm_core.checks.model import Reset
from checkfarm_core.geometry import Point, Rect
from checkfarm_core.locales.codes import as_ios_writes
from checkfarm_core.screens.model import MAX_DEPTH, Screen
from checkfarm_core.screens.sources import BadSource, parse_source
from checkfarm_worker.drivers.appearance import Appearance
from checkfarm_worker.drivers.wda_client import WdaClient, WdaError
from checkfarm_worker.engine.device import (
    ActionRefused,
    App,
    AppCrashed,
    AppState,
    DeviceError,
    Monitor,
    OutcomeUnknown,
    Scene,
    ScreenUnreadable,
    Wanted,
)
from checkfarm_worker.engine.timing import Timing

# A simulator with the Mac's keyboard connected would show none of its own.
_CAPABILITIES = {"shouldTerminateApp": False, "forceSimulatorSoftwareKeyboardPresence": True}
# A new session resets these, so they are sent after each one.
_SETTINGS = {
    "snapshotMaxDepth": MAX_DEPTH,
    # Otherwise a permission alert is missing from the tree while it swallows every touch.
    "respectSystemAlerts": True,
    # The engine waits on the screen itself. A screen that never rests would pay these in full.
    "waitForIdleTimeout": 0,
    "animationCoolOffTimeout": 0,
    "screenshotQuality": 1,
}
# Each costs one accessibility request for every element.
_SOURCE = "/source?format=json&excluded_attributes=accessible,nativeAccessibilityElement"
# Parts of the bundle ids of the services that show a sheet over an app.
_SHEETS = {"CoreAuthUI": "biometric", "AuthKit": "sign_in_with_apple", "StoreKit": "purchase"}
_STATES: dict[int, AppState] = {4: "foreground", 3: "background", 2: "background"}

_SWIPE_MS = 150
_DRAG_POINTS_PER_SECOND = 800
_REST_MS = 150
_LONG_PRESS_MS = 1000


def locale_arguments(locale: str | None) -> list[str]:
    if locale is None:
        return []
    present = as_ios_writes(locale)
    language, *rest = present.split("-")
    # An identifier joins its script with a hyphen and its region with an underscore.
    identifier = language + "".join(f"-{part}" if len(part) == 4 else f"_{part}" for part in rest)
    return [
        "-AppleLanguages",
        f"({present})" if present == locale else f"({present}, {locale})",
        "-AppleLocale",
        identifier,
    ]


def is_apples(bundle: str) -> bool:
    return bundle.lower().startswith("com.apple.")


class WdaDevice:
    timing = Timing()

    def __init__(self, url: str, journal: Path | None = None) -> None:
        """`journal` notes what to put back, for the next driver if this one is killed."""
        self._client = WdaClient(url)
        self._appearance = Appearance(self._client, journal)
        self._session: str | None = None
        self._bundle = ""

    def prepare(self, app: App, reset: Reset) -> list[str]:
        notes = []
        if app.path:
            notes.append("A bare WebDriverAgent installs nothing: the app on the device was run.")
        if reset != "none":
            notes.append("A bare WebDriverAgent resets nothing: the app was only relaunched.")
        return notes

    @contextmanager
    def arranged(self, app: App, scene: Scene) -> Iterator[None]:
        if others := [key for key in scene.keys if key != "appearance"]:
            raise DeviceError(
                f"This device cannot be given `{others[0]}`: of a check's conditions and seed it "
                "takes only `appearance` and `locale`. Run the check on a worker's own simulator.",
                "environment",
            )
        with self._appearance.set_to(scene.conditions.only("appearance")):
            yield

    def monitor(self, app: App, wanted: Wanted) -> Monitor:
        return Monitor(wanted)

    def push(self, payload: Path) -> None:
        raise DeviceError("This device cannot be sent a push.", "environment")

    def read_file(self, path: str) -> bytes | None:
        return None

    def show_face(self, *, matching: bool) -> None:
        message = "iOS asked for Face ID, which this device cannot be shown."
        raise DeviceError(f"{message} Set `dialogs.biometric` to cancel.", "system_dialog")

    def launch(self, app: App) -> None:
        self._bundle = app.bundle
        arguments = [*app.args, *locale_arguments(app.locale)]
        try:
            self._start_session(
                bundleId=app.bundle,
                arguments=arguments,
                environment=dict(app.env),
                forceAppLaunch=True,
            )
        except WdaError as error:
            if not error.code:
                raise DeviceError(str(error)) from error
            message = f"{app.bundle} did not launch. Is it installed? {error}"
            raise DeviceError(message, "launch") from error

    def app_state(self) -> AppState:
        try:
            state = self._get("/wda/apps/state", {"bundleId": self._bundle})
        except ScreenUnreadable:
            state = self._get("/wda/apps/state", {"bundleId": self._bundle})
        return _STATES.get(state, "not_running")

    def open_link(self, url: str) -> None:
        # Naming the bundle would launch the app anew, without its arguments.
        self._act("/url", {"url": url})

    def read(self) -> Screen:
        screen = _parsed(self._get(_SOURCE))
        if screen.system:
            return screen
        # A session goes on showing its app while a sheet of iOS covers it and takes every touch.
        try:
            front = self._client.call("GET", "/wda/activeAppInfo")
            owner = str(front.get("bundleId")) if isinstance(front, dict) else ""
            kind = next((kind for part, kind in _SHEETS.items() if part in owner), None)
            if not (kind and is_apples(owner)):
                return screen
            sheet = _parsed(self._client.call("GET", _SOURCE), kind)
        except WdaError as error:
            raise ScreenUnreadable(str(error)) from error
        # It may have gone between the two calls.
        return screen if sheet.root.label == screen.root.label else sheet

    def frame(self) -> bytes:
        try:
            return base64.b64decode(self._get("/screenshot"))
        except (ValueError, TypeError) as error:
            raise ScreenUnreadable("WebDriverAgent's screenshot is not Base64.") from error

    def tap(self, point: Point) -> None:
        self._touch(_move(point), *_press(50))

    def double_tap(self, point: Point) -> None:
        self._act("/wda/doubleTap", point._asdict())

    def long_press(self, point: Point) -> None:
        self._touch(_move(point), *_press(_LONG_PRESS_MS))

    def swipe(self, start: Point, end: Point) -> None:
        self._touch(_move(start), _DOWN, _move(end, _SWIPE_MS), _UP)

    def drag(self, start: Point, end: Point) -> None:
        duration = round(1000 * math.dist(start, end) / _DRAG_POINTS_PER_SECOND)
        self._touch(_move(start), _DOWN, _move(end, duration), _pause(_REST_MS), _UP)

    def focus(self) -> Rect | None:
        try:
            return self._rect_of(self._get("/element/active"))
        except ScreenUnreadable:
            return None

    def type_text(self, text: str) -> None:
        self._act("/wda/keys", {"value": [text]})

    def clear_text(self) -> None:
        try:
            field = self._get("/element/active")
        except ScreenUnreadable as error:
            raise ActionRefused(f"No field has the focus. {error}") from error
        self._act(f"/element/{field['ELEMENT']}/clear", {})

    def turn_wheel(self, wheel: Rect, value: str) -> None:
        query = {"using": "class name", "value": "XCUIElementTypePickerWheel"}
        for element in self._get("/elements", query):
            if self._rect_of(element).near(wheel):
                self._act(f"/element/{element['ELEMENT']}/value", {"value": [value]})
                return
        raise ActionRefused("The picker wheel has moved.")

    def check_alive(self) -> None:
        """Its status can be fine while no screen can be read."""
        try:
            parse_source(self._client.call("GET", _SOURCE))
        except (WdaError, BadSource) as error:
            raise DeviceError(str(error)) from error

    def close(self) -> None:
        self.end_session()
        self._client.close()

    def end_session(self) -> None:
        session, self._session = self._session, None
        if session:
            with suppress(WdaError):
                self._client.call("DELETE", f"/session/{session}", timeout=5)

    def _start_session(self, **capabilities: Any) -> None:
        self._session = None
        always = _CAPABILITIES | capabilities
        body = {"capabilities": {"alwaysMatch": always, "firstMatch": [{}]}}
        self._session = self._client.call("POST", "/session", body)["sessionId"]
        self._client.call("POST", self._path("/appium/settings"), {"settings": _SETTINGS})

    def _path(self, route: str) -> str:
        return f"/session/{self._session}{route}"

    def _call(self, method: str, route: str, body: Any = None) -> Any:
        try:
            return self._client.call(method, self._path(route), body)
        except WdaError as error:
            if error.is_crash:
                raise AppCrashed(f"{self._bundle} stopped running: it has crashed.") from error
            if error.code != "invalid session id":
                raise
        # Nothing ran. The caller looks at the screen again, in a new session.
        self._rejoin()
        raise WdaError("WebDriverAgent's session ended, and a new one was started.")

    def _rejoin(self) -> None:
        """Attaching would launch an app that is not running, and so hide that it is gone."""
        try:
            self._start_session()
            state = self._client.call(
                "POST", self._path("/wda/apps/state"), {"bundleId": self._bundle}
            )
            if _STATES.get(state) is None:
                raise DeviceError("WebDriverAgent's session ended, and the app is gone with it.")
            self._start_session(bundleId=self._bundle, forceAppLaunch=False)
        except WdaError as error:
            raise DeviceError(f"WebDriverAgent's session ended. {error}") from error

    def _get(self, route: str, query: Any = None) -> Any:
        """A call that changes nothing."""
        try:
            return self._call("POST" if query else "GET", route, query)
        except WdaError as error:
            raise ScreenUnreadable(str(error)) from error

    def _rect_of(self, element: Any) -> Rect:
        rect = self._get(f"/element/{element['ELEMENT']}/rect")
        return Rect(rect["x"], rect["y"], rect["width"], rect["height"])

    def _act(self, route: str, body: Any) -> None:
        try:
            self._call("POST", route, body)
        except WdaError as error:
            if not error.may_have_run:
                raise ActionRefused(str(error)) from error
            raise OutcomeUnknown(
                f"An action was sent and not confirmed, so it may have happened. Look at the "
                f"app before running it again. {error}"
            ) from error

    def _touch(self, *items: dict[str, Any]) -> None:
        finger = {"type": "pointer", "id": "finger", "parameters": {"pointerType": "touch"}}
        self._act("/actions", {"actions": [finger | {"actions": items}]})


def _parsed(source: Any, sheet: str | None = None) -> Screen:
    try:
        return parse_source(source, sheet)
    except BadSource as error:
        raise ScreenUnreadable(f"WebDriverAgent's page source is unusable. {error}") from error


_DOWN = {"type": "pointerDown", "button": 0}
_UP = {"type": "pointerUp", "button": 0}


def _move(point: Point, milliseconds: int = 0) -> dict[str, Any]:
    return {"type": "pointerMove", "duration": milliseconds, "x": point.x, "y": point.y}


def _pause(milliseconds: int) -> dict[str, Any]:
    return {"type": "pause", "duration": milliseconds}


def _press(milliseconds: int) -> list[dict[str, Any]]:
    return [_DOWN, _pause(milliseconds), _UP]
