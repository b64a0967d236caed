"""One page, read and touched over the DevTools protocol. All of it runs in Chromium's thread."""

import asyncio
import base64
import json
import re
import time
from collections.abc import Awaitable
from contextlib import suppress
from importlib.resources import files
from typing import Any, TypeVar

from playwright.async_api import CDPSession, Dialog, Error, Page, Request

from checkfarm_core.geometry import Point, Rect
from checkfarm_core.screens.model import Screen
from checkfarm_worker.drivers.browser.prompts import Prompt
from checkfarm_worker.drivers.browser.tree import parse_page
from checkfarm_worker.engine.device import ActionRefused, NoSuchOption, ScreenUnreadable

T = TypeVar("T")

_SCRIPT = files(__package__).joinpath("page.js").read_text("utf-8")
_KEYS = {"\n": "Enter", "\b": "Backspace", "\t": "Tab"}
# A request that stays open for longer is a feed, and not the answer to a tap.
_FETCH_SECONDS = 3
# Chromium takes this much of a finger's way for a tremble, and does not scroll by it.
_SLOP = 15


async def _unless(event: asyncio.Event, work: Awaitable[T]) -> asyncio.Future[T]:
    """The work, once it is done or the event is set."""
    task, waiting = asyncio.ensure_future(work), asyncio.ensure_future(event.wait())
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    try:
        await asyncio.wait((task, waiting), return_when=asyncio.FIRST_COMPLETED)
    finally:
        waiting.cancel()
    return task


class Tab:
    def __init__(self, page: Page, session: CDPSession) -> None:
        self.page = page
        self.prompt: Prompt | None = None
        self.has_crashed = False
        self._session = session
        self._frame_id = ""
        self._world: int | None = None
        self._is_read = False  # Nothing was done since the last read.
        self._silenced = asyncio.Event()
        self._replaced = asyncio.Event()
        self._fetches: dict[Request, float] = {}
        page.on("crash", self._on_crash)
        page.on("close", lambda _: self._silenced.set())
        page.on("framenavigated", lambda _: setattr(self, "_world", None))
        page.on("domcontentloaded", lambda _: self._replaced.set())
        page.on("request", self._on_request)
        page.on("requestfinished", self._on_answer)
        page.on("requestfailed", self._on_answer)
        # With a listener, no picker opens on the machine's files.
        page.on("filechooser", lambda _: None)

    def on_dialog(self, dialog: Dialog) -> None:
        self.prompt = Prompt(dialog)
        self._silenced.set()

    def _on_crash(self, _: Page) -> None:
        self.has_crashed = True
        self._silenced.set()

    def _on_request(self, request: Request) -> None:
        if request.resource_type in ("xhr", "fetch", "document"):
            self._fetches[request] = time.monotonic()

    def _on_answer(self, request: Request) -> None:
        self._fetches.pop(request, None)

    @property
    def _is_fetching(self) -> bool:
        return any(time.monotonic() - began < _FETCH_SECONDS for began in self._fetches.values())

    async def unless_prompted(self, work: Awaitable[T]) -> T | None:
        """A page that shows a dialog answers nothing until it is closed. Nor does a dead one."""
        task = await _unless(self._silenced, work)
        if not (task.done() or self.prompt):
            raise Error("The page has gone.")
        return task.result() if task.done() else None

    async def _call(self, name: str, *arguments: object) -> Any:
        return await self.unless_prompted(self._evaluate(name, arguments))

    async def _evaluate(self, name: str, arguments: object) -> Any:
        send, call = self._session.send, f"checkfarm.{name}(...{json.dumps(arguments)})"
        if self._world is not None:
            with suppress(Error):
                return await self._run(self._world, call)
        if not self._frame_id:
            self._frame_id = (await send("Page.getFrameTree"))["frameTree"]["frame"]["id"]
            await send("Accessibility.enable")
        world = {"frameId": self._frame_id, "worldName": "checkfarm"}
        # Unless its root is asked for, Chromium builds the accessibility tree anew for each name.
        calls = [send("Page.createIsolatedWorld", world), send("Accessibility.getRootAXNode")]
        self._world = (await asyncio.gather(*calls))[0]["executionContextId"]
        return await self._run(self._world, _SCRIPT + call)

    async def _run(self, world: int | None, expression: str) -> Any:
        reply = await self._session.send(
            "Runtime.evaluate",
            {"expression": expression, "contextId": world}
            | {"returnByValue": True, "awaitPromise": True},
        )
        if "exceptionDetails" in reply:
            raise Error(reply["result"].get("description", "The page could not be read."))
        return reply["result"].get("value")

    async def read(self) -> Screen:
        was_fetching = self._is_fetching
        source = None if self.prompt else await self._call("read")
        if self.prompt:
            return self.prompt.screen()
        self._is_read = True
        return parse_page(str(source), fetching=was_fetching or self._is_fetching)

    async def frame(self) -> bytes:
        if self.prompt:
            return self.prompt.frame()
        how = {"format": "jpeg", "quality": 92, "optimizeForSpeed": True}
        # Chromium never answers for a page that another replaces in the meantime.
        self._replaced.clear()
        shot = await self.unless_prompted(
            _unless(self._replaced, self._session.send("Page.captureScreenshot", how))
        )
        if shot is None:
            raise ScreenUnreadable("A dialog opened.", "browser")
        if not shot.done():
            raise ScreenUnreadable("The page was replaced.", "browser")
        return base64.b64decode(shot.result()["data"])

    async def _zoom(self, point: Point, *, must_be_same: bool) -> float:
        """A page can move between a read and a touch, which would then land on something else."""
        was_read, self._is_read = self._is_read, False
        try:
            aimed = await self._call("aim", *point)
        except Error as error:
            raise ActionRefused("The page was being replaced.", "browser") from error
        if aimed is None or (must_be_same and was_read and not aimed[1]):
            raise ActionRefused("Something else has come under the finger.", "browser")
        return float(aimed[0])

    async def _touch(self, zoom: float, *events: tuple[str, Point | None, float]) -> None:
        """Each event has its time from the first, so that a gesture need not take that long."""
        began = time.time()
        sent = [
            self._session.send(
                "Input.dispatchTouchEvent",
                {
                    "type": kind,
                    "touchPoints": [{"x": at.x / zoom, "y": at.y / zoom}] if at else [],
                    "timestamp": began + after - events[-1][2],
                },
            )
            for kind, at, after in events
        ]
        await self.unless_prompted(asyncio.gather(*sent))

    async def tap(self, point: Point, *, times: int = 1, hold: float = 0) -> None:
        if prompt := self.prompt:
            if button := prompt.button_at(point):
                await self._answer(prompt, button)
            return
        zoom = await self._zoom(point, must_be_same=True)
        if hold:
            await self._touch(zoom, ("touchStart", point, 0))
            await asyncio.sleep(hold)
            await self._touch(zoom, ("touchEnd", None, 0))
            return
        for _ in range(times):
            await self._touch(zoom, ("touchStart", point, 0), ("touchEnd", None, 0.01))

    async def _answer(self, prompt: Prompt, button: str) -> None:
        self.prompt = None
        self._silenced.clear()
        await prompt.answer(button)

    async def slide(self, start: Point, end: Point, *, coasts: bool) -> None:
        if self.prompt:
            return
        zoom = await self._zoom(start, must_be_same=False)
        dx, dy = end.x - start.x, end.y - start.y
        more = 1 + _SLOP / max(abs(dx), abs(dy), _SLOP)
        shares = (0.2, 0.4, 0.6, 0.8, 1) if coasts else (more,)
        moves = [
            ("touchMove", Point(start.x + dx * share, start.y + dy * share), 0.1 * share)
            for share in shares
        ]
        lift = ("touchEnd", None, 0.1 if coasts else 1)
        await self._touch(zoom, ("touchStart", start, 0), *moves, lift)
        with suppress(Error):
            await self._call("drawn")

    async def focus(self) -> Rect | None:
        if self.prompt:
            return self.prompt.field
        frame = await self._call("focus")
        return Rect(*frame) if frame else None

    async def type_text(self, text: str) -> None:
        keyboard = self.page.keyboard
        for part in filter(None, re.split(r"([\n\b\t])", text)):
            if prompt := self.prompt:
                if part == "\n":
                    await self._answer(prompt, "OK")
                else:
                    prompt.text = prompt.text[:-1] if part == "\b" else prompt.text + part
            elif part in _KEYS:
                await self.unless_prompted(keyboard.press(_KEYS[part]))
            elif await self._call("beginTyping", part):
                # The last is a real key, for a page that listens for those.
                if part[:-1]:
                    await self.unless_prompted(keyboard.insert_text(part[:-1]))
                await self.unless_prompted(keyboard.type(part[-1]))

    async def clear_text(self) -> None:
        if self.prompt:
            self.prompt.text = ""
        elif await self._call("selectAll"):
            await self.unless_prompted(self.page.keyboard.press("Backspace"))

    async def choose(self, wheel: Rect, value: str) -> None:
        if await self._call("choose", *wheel.centre, value) is False:
            raise NoSuchOption(f'There is no option "{value}".', "browser")

    async def close(self) -> None:
        """Chromium forgets a request to close that meets a new page on its way in."""
        closing = asyncio.create_task(self.page.close())
        while not (await asyncio.wait([closing], timeout=0.5))[0]:
            with suppress(Error):
                target = (await self._session.send("Target.getTargetInfo"))["targetInfo"]
                await self._session.send("Target.closeTarget", {"targetId": target["targetId"]})

    async def go_back(self) -> bool:
        """False when this is its first page."""
        history = await self._session.send("Page.getNavigationHistory")
        earlier = history["entries"][: history["currentIndex"]]
        if not earlier or earlier[-1]["url"] == "about:blank":
            return False
        await self._session.send("Page.navigateToHistoryEntry", {"entryId": earlier[-1]["id"]})
        return True
