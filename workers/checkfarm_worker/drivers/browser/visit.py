"""One clean profile: its tabs, and what they logged. All of it runs in Chromium's thread."""

import asyncio
import time
from collections import deque
from contextlib import suppress

from playwright.async_api import (
    BrowserContext,
    ConsoleMessage,
    Dialog,
    Error,
    Page,
    Request,
    WebError,
    WebSocket,
)

from checkfarm_core.text import shorten
from checkfarm_worker.drivers.browser.hosts import Hosts, address_of
from checkfarm_worker.drivers.browser.tab import Tab

_MOST_LINES = 500


class Visit:
    def __init__(self, context: BrowserContext, hosts: Hosts) -> None:
        self.context = context
        self.hosts = hosts
        self.log: deque[str] = deque(maxlen=_MOST_LINES)
        self.refused: dict[str, None] = {}
        self.strayed_to: str | None = None  # The unlisted host that a tab was sent to.
        self._tabs: dict[Page, asyncio.Task[Tab]] = {}
        self._began = time.monotonic()
        context.on("page", self._on_page)
        context.on("dialog", self._on_dialog)
        context.on("console", self._on_console)
        context.on("weberror", self._on_error)
        context.on("request", self._on_request)

    async def front(self) -> Tab | None:
        """A new window comes to the front, as in Safari, until it closes."""
        page = next((page for page in reversed(self._tabs) if not page.is_closed()), None)
        return await asyncio.shield(self._tabs[page]) if page else None

    async def start_again(self) -> Tab:
        self.strayed_to = None
        for tab in list(self._tabs.values()):
            with suppress(Error):
                await (await tab).close()
        self._tabs.clear()
        return await self._tab_of(await self.context.new_page())

    def forget(self) -> None:
        self.log.clear()
        self.refused.clear()
        self._began = time.monotonic()

    def _tab_of(self, page: Page) -> asyncio.Task[Tab]:
        async def attach() -> Tab:
            return Tab(page, await self.context.new_cdp_session(page))

        if page not in self._tabs:
            self._tabs[page] = asyncio.create_task(attach())
        return self._tabs[page]

    def _on_page(self, page: Page) -> None:
        self._tab_of(page)
        page.on("websocket", self._on_socket)

    def _on_socket(self, socket: WebSocket) -> None:
        self._note_if_refused(socket.url)

    async def _on_dialog(self, dialog: Dialog) -> None:
        with suppress(Error):
            if dialog.page:
                (await self._tab_of(dialog.page)).on_dialog(dialog)
            else:
                await dialog.dismiss()

    def _on_console(self, message: ConsoleMessage) -> None:
        if message.type in ("error", "warning", "assert"):
            self._write(f"console.{message.type}: {message.text} {message.location['url']}")

    def _on_error(self, event: WebError) -> None:
        self._write(f"uncaught: {event.error.stack or event.error.message}")

    def _on_request(self, request: Request) -> None:
        if (address := self._note_if_refused(request.url)) and request.is_navigation_request():
            # A new window's first request has no frame yet.
            with suppress(Error):
                if request.frame.parent_frame:
                    return
            self.strayed_to = address

    def _note_if_refused(self, url: str) -> str | None:
        """Only for the report: the proxy is what refuses it."""
        address = None if self.hosts.allow(url) else address_of(url)
        if address and len(self.refused) < _MOST_LINES:
            self.refused[address] = None
        return address

    def _write(self, line: str) -> None:
        self.log.append(f"{time.monotonic() - self._began:8.3f}  {shorten(line, 20_000)}")
