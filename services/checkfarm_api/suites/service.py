"""Follows and cancels suites. Waiting holds neither a thread nor a connection."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress

from fastapi.concurrency import run_in_threadpool
from sqlalchemy import select

from checkfarm_api.dispatch.outlook import Forecast
from checkfarm_api.dispatch.pulse import lab_time
from checkfarm_api.dispatch.queries import whole_state
from checkfarm_api.lab import Lab
from checkfarm_api.problems import DATABASE_DOWN
from checkfarm_api.store.tables.suites import TargetRow
from checkfarm_api.suites import progress, queries
from checkfarm_api.suites.views import suite_view
from checkfarm_core.wire.suites import Event, Outlook, Suite

_GATHER_SECONDS = 0.1


def get_suite(lab: Lab, project: str, suite_id: str) -> Suite:
    with lab.database.glancing() as db:
        return suite_view(queries.get_suite(db, project, suite_id))


def with_outlook(lab: Lab, suite: Suite) -> Suite:
    if suite.state == "finished":
        return suite
    with lab.database.reading() as db:
        row = queries.get_suite(db, suite.project, suite.id)
        if row.scope != lab.settings.scope:
            return suite
        forecast = Forecast(whole_state(db, lab.settings, lab_time(db, lab.settings)), row.number)
        targets = select(TargetRow.id, TargetRow.device).filter_by(suite_id=row.id)
        names = {target_id: device.name for target_id, device in db.execute(targets)}
    seconds = forecast.seconds_left() if row.foreseen_ms else None
    obstacles = [forecast.reasons.obstacle(lane, names[lane.id]) for lane in forecast.lanes]
    worst = max(filter(None, obstacles), key=lambda obstacle: obstacle.stuck, default=None)
    outlook = Outlook(
        position=forecast.position(),
        waiting_for=worst.reason if worst else None,
        seconds_left=None if seconds is None else round(seconds, 1),
    )
    return suite.model_copy(update={"outlook": outlook})


def cancel(lab: Lab, project: str, suite_id: str) -> Suite:
    with lab.changing() as db:
        suite = progress.lock_suite(db, queries.get_suite(db, project, suite_id).id)
        progress.cancel(db, suite, "The suite was cancelled.")
        return suite_view(suite)


async def wait_for(lab: Lab, project: str, suite_id: str, seconds: float) -> Suite:
    deadline = time.monotonic() + seconds
    with lab.signals.watching(suite_id, only_end=True) as changed:
        while True:
            suite = await run_in_threadpool(get_suite, lab, project, suite_id)
            left = deadline - time.monotonic()
            if suite.state == "finished" or left <= 0 or lab.signals.stopping.is_set():
                return await run_in_threadpool(with_outlook, lab, suite)
            await _pause(changed, min(left, lab.settings.poll_seconds))


async def follow(lab: Lab, project: str, suite_id: str, last_seen: int) -> AsyncIterator[Event]:
    def read() -> tuple[list[Event], bool]:
        with lab.database.reading() as db:
            suite = queries.get_suite(db, project, suite_id)
            return queries.events_after(db, suite, last_seen), suite.state == "finished"

    with lab.signals.watching(suite_id) as changed:
        while True:
            try:
                events, finished = await run_in_threadpool(read)
            except DATABASE_DOWN:
                # The stream ends cleanly, and its client is told why when it connects again.
                return
            for event in events:
                yield event
                last_seen = event.id
            if len(events) < queries.EVENTS_AT_ONCE:
                if finished or lab.signals.stopping.is_set():
                    return
                await _pause(changed, lab.settings.poll_seconds)
                # Events come in runs, and a device may be waiting for the request behind them.
                await asyncio.sleep(_GATHER_SECONDS)


async def _pause(changed: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await changed.wait()
    changed.clear()
