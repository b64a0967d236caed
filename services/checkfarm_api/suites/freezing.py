"""Writes a plan as a suite's checks, targets and tasks."""

import json
import secrets
from collections.abc import Mapping
from typing import Any

from sqlalchemy import insert
from sqlalchemy.orm import Session

from checkfarm_api.heals.pinning import pin_heals
from checkfarm_api.notifications.watching import watch
from checkfarm_api.quarantine.pinning import pin_quarantines
from checkfarm_api.recordings.keys import RecordingKey
from checkfarm_api.recordings.service import recorded_keys
from checkfarm_api.schedules.adopting import adopt
from checkfarm_api.settings import LabSettings
from checkfarm_api.store.tables.suites import CheckRow, SuiteRow, TargetRow, TaskRow, Wants
from checkfarm_api.suites import durations
from checkfarm_api.suites.planning import Plan, PlannedCheck
from checkfarm_core.checks.project import Project
from checkfarm_core.checks.settings import Quarantined
from checkfarm_core.devices import NamedDevice


def add_tasks(
    db: Session,
    settings: LabSettings,
    suite: SuiteRow,
    project: Project,
    plan: Plan,
    env: Mapping[str, str],
    assets: Mapping[str, str],
) -> None:
    checks = [_check_row(suite, project, planned, env) for planned in plan.checks]
    for planned, check in zip(plan.checks, checks, strict=True):
        check.assets = {path: assets[path] for path in sorted(planned.loaded.assets)}
    expected = durations.expect(db, settings, suite, {check.file for check in checks})
    targets = _targets(suite, plan, expected)
    db.add_all([*dict.fromkeys(targets.values()), *checks])
    db.flush()
    pin_heals(db, suite, checks)
    pin_quarantines(db, suite, checks)
    adopt(db, suite, targets.values())
    watch(db, suite, project.notifications)
    recorded = set() if suite.options.replay == "fresh" else recorded_keys(db, suite.project)
    led = set()
    tasks: list[dict[str, Any]] = []
    for planned, check in zip(plan.checks, checks, strict=True):
        # The base language leads, because it makes the recording that the others replay.
        for device, locale in sorted(planned.cells, key=lambda c: not planned.is_base(c.locale)):
            key = RecordingKey.of(suite.project, check.file, check.path_digest, device).digest
            unrecorded = bool(planned.loaded.check.flow) and key not in recorded
            for repeat in range(1, planned.repeats + 1):
                tasks.append(
                    {
                        "id": secrets.token_hex(12),
                        "suite_id": suite.id,
                        "position": len(tasks),
                        "expected_ms": expected[check.file],
                        "repeat": repeat,
                        "check_id": check.id,
                        "target_id": targets[check.file, device].id,
                        "locale": locale,
                        "recording_key": key,
                        "held": unrecorded and key in led,
                        "queued_at": suite.created_at,
                    }
                )
                led.add(key)
    by_repeat = sorted(tasks, key=lambda task: task["repeat"])
    for rank, place in enumerate(durations.running_order([t["expected_ms"] for t in by_repeat])):
        by_repeat[place]["rank"] = rank
    if tasks:
        db.execute(insert(TaskRow).execution_options(render_nulls=True), tasks)


def _targets(
    suite: SuiteRow, plan: Plan, expected: Mapping[str, int]
) -> dict[tuple[str, NamedDevice], TargetRow]:
    """By check file and device."""
    alike: dict[object, TargetRow] = {}
    targets = {}
    for planned in plan.checks:
        file, check = planned.loaded.file, planned.loaded.check
        wants = Wants(
            needs=sorted({*check.needs}), locks=sorted({*check.locks}), account=check.account
        )
        build = planned.build.id if planned.build else None
        for device, _ in planned.cells:
            if (target := alike.get((device, wants, build))) is None:
                target = alike[device, wants, build] = TargetRow(
                    suite_id=suite.id,
                    device=device,
                    wants=wants,
                    build=build,
                    queued=0,
                    queued_ms=0,
                )
            target.queued += planned.repeats
            target.queued_ms += planned.repeats * expected[file]
            targets[file, device] = target
    return targets


def _check_row(
    suite: SuiteRow, project: Project, planned: PlannedCheck, env: Mapping[str, str]
) -> CheckRow:
    loaded, check = planned.loaded, planned.loaded.check
    quarantine = project.quarantine_of(loaded)
    if suite.options.is_draft(loaded.file):
        quarantine = Quarantined.model_construct(check=loaded.file, reason="It is a draft.")
    return CheckRow(
        suite_id=suite.id,
        file=loaded.file,
        name=loaded.name,
        variant=loaded.variant,
        written=check.as_written(),
        path_digest=check.path_digest,
        step_keys=check.step_keys(),
        env=json.dumps({name: env[name] for name in sorted(env) if name in check.vars}),
        heals={},
        secret_names=sorted(loaded.secrets),
        lent_names=sorted(loaded.lent),
        repeatable=check.repeatable,
        owner=check.owner,
        bundle=planned.build.bundle if planned.build else check.app.bundle or check.app.url,
        build=planned.build,
        resets=check.reset_level != "none",
        quarantined=quarantine is not None,
        quarantine_reason=quarantine.reason if quarantine else None,
    )
