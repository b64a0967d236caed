"""Wakes this process's waiters at once. They poll too, to see other processes' changes."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field


@dataclass
class News:
    # The ids of the suites that have new events, and of those that have ended.
    events: set[str] = field(default_factory=set)
    ended: set[str] = field(default_factory=set)
    # A task has become ready to run.
    ready: bool = False


class Signals:
    def __init__(self) -> None:
        self.work = threading.Event()
        # The server is about to stop, so those who wait are answered now.
        self.stopping = threading.Event()
        self._watchers: dict[asyncio.Event, tuple[str, bool, asyncio.AbstractEventLoop]] = {}
        self._lock = threading.Lock()

    def changed(self, news: News, dispatch: bool = True) -> None:
        if dispatch or news.ready:
            self.work.set()
        with self._lock:
            for event, (suite_id, only_end, loop) in self._watchers.items():
                if suite_id in (news.ended if only_end else news.events) and not loop.is_closed():
                    loop.call_soon_threadsafe(event.set)

    @contextmanager
    def watching(self, suite_id: str, only_end: bool = False) -> Iterator[asyncio.Event]:
        event = asyncio.Event()
        with self._lock:
            self._watchers[event] = (suite_id, only_end, asyncio.get_running_loop())
        try:
            yield event
        finally:
            with self._lock:
                del self._watchers[event]
