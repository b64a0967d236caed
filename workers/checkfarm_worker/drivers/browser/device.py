"""The browser as the engine's `Device`. The app's `bundle` is its URL."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from playwright.async_api import Error

from checkfarm_core.checks.model import Reset
from checkfarm_core.geometry import Point, Rect
from checkfarm_core.screens.model import Screen
from checkfarm_core.text import shorten
from checkfarm_worker.drivers.browser.chromium import WIDTH, Chromium, first_line
from checkfarm_worker.drivers.browser.hosts import Hosts, address_of
from checkfarm_worker.drivers.browser.tab import Tab
from checkfarm_worker.drivers.browser.visit import Visit
from checkfarm_worker.engine.device import (
    App,
    AppCrashed,
    AppState,
    Capture,
    DeviceError,
    Monitor,
    OutcomeUnknown,
    Scene,
    ScreenUnreadable,
    Wanted,
)
from checkfarm_worker.engine.timing import Timing

T = TypeVar("T")

_CALL_SECONDS = 30
_FRAME_SECONDS = 5
_HOLD_SECONDS = 1.1
_SETTABLE = ("appearance", "increase_contrast", "location")


class _Console(Monitor):
    def __init__(self, wanted: Wanted, visit: Visit, chromium: Chromium) -> None:
        super().__init__(wanted)
        self._visit, self._chromium = visit, chromium

    def stop(self) -> Capture:
        return self._chromium.run(self._capture())

    async def _capture(self) -> Capture:
        visit, notes = self._visit, [*super().stop().notes]
        if visit.refused:
            hosts = shorten(", ".join(visit.refused), 300)
            notes.append(f"The page asked for {hosts}, which the browser may not open.")
        if errors := sum("  uncaught: " in line for line in visit.log):
            notes.append(f"The page's scripts left errors uncaught: {errors}.")
        return Capture("\n".join(visit.log), notes=notes)


class BrowserDevice:
    # A read waits for the page's own loading and animations, so the next may come soon.
    timing = Timing(gap=0.02, idle_gap=0.25)

    def __init__(self, chromium: Chromium, hosts: Hosts) -> None:
        self._chromium = chromium
        self._hosts = hosts
        self._visit: Visit | None = None
        self._made_for: tuple[str, str | None] | None = None
        self._media: dict[str, Any] = {}

    def prepare(self, app: App, reset: Reset) -> list[str]:
        self._require_listed(app.bundle, self._hosts.for_app(app.bundle))
        self._run(self._prepare(app, keeps=reset == "none"))
        return []

    async def _prepare(self, app: App, *, keeps: bool) -> None:
        old, hosts = self._visit, self._hosts.for_app(app.bundle)
        made_for, kept = (address_of(app.bundle) or "", app.locale), None
        if old and keeps and self._chromium.is_running and self._made_for:
            if made_for == self._made_for:
                old.forget()
                return
            # A profile's language is fixed, so its data moves to a new one.
            if made_for[0] == self._made_for[0]:
                kept = await old.context.storage_state(indexed_db=True)
        await self._close()
        locale = app.locale or "en-US"
        context = await self._chromium.new_context(hosts, locale=locale, storage_state=kept)
        self._visit, self._made_for = Visit(context, hosts), made_for

    @contextmanager
    def arranged(self, app: App, scene: Scene) -> Iterator[None]:
        if others := [key for key in scene.keys if key not in _SETTABLE]:
            raise DeviceError(f"A browser cannot set `{others[0]}`.", "environment")
        conditions, context = scene.conditions, self._current().context
        self._media = {"color_scheme": conditions.only("appearance")}
        self._media["contrast"] = "more" if conditions.increase_contrast == "enabled" else None
        try:
            if place := conditions.location:
                self._run(context.grant_permissions(["geolocation"]))
                where = {"latitude": place.latitude, "longitude": place.longitude}
                self._run(context.set_geolocation(where))  # type: ignore[arg-type]
            yield
        finally:
            was_set, self._media = any(self._media.values()), {}
            with suppress(DeviceError):
                if conditions.location:
                    self._run(context.clear_permissions())
                if was_set:
                    self._act(lambda t: t.page.emulate_media(color_scheme="light", contrast="null"))

    def monitor(self, app: App, wanted: Wanted) -> Monitor:
        return _Console(wanted, self._current(), self._chromium)

    def launch(self, app: App) -> None:
        visit = self._current()
        self._require_listed(app.bundle, visit.hosts)

        async def open_afresh() -> None:
            tab = await visit.start_again()
            if any(self._media.values()):
                await tab.page.emulate_media(**self._media)
            try:
                await tab.unless_prompted(tab.page.goto(app.bundle, wait_until="commit"))
            except Error as error:
                self._require_sound(tab)
                reason = f"{app.bundle} did not open ({first_line(error).partition(' at ')[0]})."
                raise DeviceError(f"{reason} Check that its server runs.", "launch") from error

        self._run(open_afresh())

    def app_state(self) -> AppState:
        return "foreground" if self._run(self._current().front()) else "not_running"

    def open_link(self, url: str) -> None:
        self._require_listed(url, self._current().hosts)

        async def go(tab: Tab) -> None:
            # A page that does not load is for the expectations to judge.
            with suppress(Error):
                await tab.unless_prompted(tab.page.goto(url, wait_until="commit"))

        self._act(go)

    def push(self, payload: Path) -> None:
        raise DeviceError("A browser cannot set `push`.", "environment")

    def read_file(self, path: str) -> bytes | None:
        return None

    def show_face(self, *, matching: bool) -> None:
        raise DeviceError("A browser has no Face ID.", "environment")

    def read(self) -> Screen:
        return self._on_tab(Tab.read, partial(ScreenUnreadable, class_="browser"))

    def frame(self) -> bytes:
        return self._on_tab(Tab.frame, partial(ScreenUnreadable, class_="browser"), _FRAME_SECONDS)

    def tap(self, point: Point) -> None:
        self._act(lambda tab: tab.tap(point))

    def double_tap(self, point: Point) -> None:
        self._act(lambda tab: tab.tap(point, times=2))

    def long_press(self, point: Point) -> None:
        self._act(lambda tab: tab.tap(point, hold=_HOLD_SECONDS))

    def swipe(self, start: Point, end: Point) -> None:
        is_from_the_edge = min(start.x, WIDTH - start.x) <= 2 and abs(end.x - start.x) > WIDTH / 2
        self._act(self._go_back if is_from_the_edge else lambda t: t.slide(start, end, coasts=True))

    async def _go_back(self, tab: Tab) -> None:
        if not (tab.prompt or await tab.go_back()) and len(self._current().context.pages) > 1:
            await tab.close()

    def drag(self, start: Point, end: Point) -> None:
        self._act(lambda tab: tab.slide(start, end, coasts=False))

    def focus(self) -> Rect | None:
        with suppress(ScreenUnreadable):
            return self._on_tab(Tab.focus, ScreenUnreadable)
        return None

    def type_text(self, text: str) -> None:
        self._act(lambda tab: tab.type_text(text))

    def clear_text(self) -> None:
        self._act(Tab.clear_text)

    def turn_wheel(self, wheel: Rect, value: str) -> None:
        self._act(lambda tab: tab.choose(wheel, value))

    def check_alive(self) -> None:
        async def open_a_page() -> None:
            async with await self._chromium.new_context(Hosts()) as context:
                page = await context.new_page()
                if not await page.evaluate("'computedName' in document.body"):
                    reason = "This Chromium does not give a page's names. Install another version."
                    raise DeviceError(reason, "browser")

        self._run(open_a_page())

    def close(self) -> None:
        with suppress(DeviceError):
            self._run(self._close())

    async def _close(self) -> None:
        visit, self._visit = self._visit, None
        if visit:
            with suppress(Error):
                await visit.context.close()

    def _current(self) -> Visit:
        if self._visit is None:
            raise DeviceError("The browser has no page open.", "browser")
        return self._visit

    def _run(self, work: Awaitable[T]) -> T:
        async def awaited() -> T:
            return await work

        try:
            return self._chromium.run(awaited())
        except (Error, TimeoutError) as error:
            why = first_line(error) or "no answer"
            raise DeviceError(f"Chromium failed: {why}.", "browser") from error

    def _act(self, action: Callable[[Tab], Awaitable[None]]) -> None:
        self._on_tab(action, OutcomeUnknown)

    def _on_tab(
        self,
        work: Callable[[Tab], Awaitable[T]],
        failure: Callable[[str], DeviceError],
        seconds: float = _CALL_SECONDS,
    ) -> T:
        async def on_front() -> T:
            if (tab := await self._current().front()) is None:
                self._require_sound(None)
                raise AppCrashed("The page closed itself.")
            self._require_sound(tab)
            try:
                return await work(tab)
            except Error:
                # A tap may close its own window.
                if failure is OutcomeUnknown and tab.page.is_closed() and self._chromium.is_running:
                    return None  # type: ignore[return-value]
                raise
            finally:
                self._require_sound(tab)

        try:
            return self._chromium.run(on_front(), seconds)
        except (Error, TimeoutError) as error:
            raise failure(f"The page did not answer. {first_line(error)}".strip()) from error

    def _require_sound(self, tab: Tab | None) -> None:
        if not self._chromium.is_running:
            raise DeviceError("Chromium has quit.", "device_lost")
        if tab and tab.has_crashed:
            raise AppCrashed("The page crashed.")
        if address := self._current().strayed_to:
            raise _not_listed(address)

    def _require_listed(self, url: str, hosts: Hosts) -> None:
        address = address_of(url) if url.lower().startswith("http") else None
        if address is None:
            scheme = shorten(url.partition(":")[0], 30)
            raise DeviceError(
                f'A browser opens only http and https URLs, not "{scheme}:".', "usage"
            )
        if not hosts.allow(url):
            raise _not_listed(address)


def _not_listed(address: str) -> DeviceError:
    return DeviceError(
        f"The browser may not open {address}. Add it to CHECKFARM_BROWSER_HOSTS where the checks "
        "run, or to the worker's --allow-host.",
        "usage",
    )
