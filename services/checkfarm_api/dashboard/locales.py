"""One screen of a check, from its latest result in each locale."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from checkfarm_api.dashboard.moments import Moment, moments_of
from checkfarm_api.store.tables.suites import AttemptRow, TaskRow
from checkfarm_api.suites.queries import DECIDED_IT
from checkfarm_core.results import AttemptResult
from checkfarm_core.wire.history import CheckHistory, PastResult


@dataclass(frozen=True)
class Shot:
    locale: str | None
    result: PastResult
    moment: Moment | None


@dataclass(frozen=True)
class SideBySide:
    devices: list[str]
    device: str
    # Captions, by a key that means the same screen in every locale.
    screens: dict[str, str]
    screen: str
    shots: list[Shot]


def side_by_side(
    db: Session, series: Sequence[CheckHistory], device: str, screen: str
) -> SideBySide | None:
    """A `device` or `screen` that is not there gives way to the most telling one."""
    by_device = defaultdict(list)
    has_variants = len({each.name for each in series}) > 1
    for each in sorted(series, key=lambda each: (each.device, each.name, each.locale or "")):
        by_device[each.device + f" · {each.name}" * has_variants].append(each)
    if not by_device:
        return None
    if device not in by_device:
        device = max(by_device, key=lambda name: len(by_device[name]))
    latest = {each.locale: each.results[-1] for each in by_device[device]}
    query = select(AttemptRow.task_id, AttemptRow.result).join(TaskRow, DECIDED_IT)
    query = query.where(TaskRow.id.in_([result.task_id for result in latest.values()]))
    found = {task_id: _keyed(result) for task_id, result in db.execute(query) if result}
    screens = {key: each.caption for own in found.values() for key, each in own.items()}
    if screen not in screens:
        screen = "end-1" if "end-1" in screens else next(reversed(screens), "")
    shots = [
        Shot(locale, result, found.get(result.task_id, {}).get(screen))
        for locale, result in latest.items()
    ]
    return SideBySide(list(by_device), device, screens, screen, shots)


def _keyed(result: AttemptResult) -> dict[str, Moment]:
    """By step, and by place in it. A dialog may come in one run and not in the next."""
    seen, keyed = Counter[str](), {}
    for moment in moments_of(result):
        if not (moment.step and moment.step.mode == "dialog"):
            name = str(moment.step.step) if moment.step else "end"
            seen[name] += 1
            keyed[f"{name}-{seen[name]}"] = moment
    return keyed
