"""A suite's `results.json` as a pull request's rows, counts and headline."""

import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from checkfarm_client.pr.records import Draft, Plan, Row
from checkfarm_core.verdicts import Verdict
from checkfarm_core.wire.suites import Summary

_WORST_FIRST = (Verdict.FAILED, Verdict.COULDNT_RUN, Verdict.NEEDS_REVIEW, Verdict.PASSED)
_COUNTED = {
    "failed": "failed",
    "needs_review": "to review",
    "couldnt_run": "couldn't run",
    "flaky": "flaky",
    "quarantined": "quarantined",
}


def rows_of(results: Mapping[str, Any], plan: Plan) -> list[Row]:
    """What counts against the pull request comes first, then the drafts, then the rest."""
    keys = {device["name"]: device["key"] for device in results["devices"]}
    rows = [
        _row(check, result, keys[result["device"]], plan)
        for check in results["checks"]
        for result in check["results"]
    ]
    return sorted(
        rows, key=lambda row: (not row.counts_against, not row.draft, _rank(row), not row.flaky)
    )


def _rank(row: Row) -> int:
    return _WORST_FIRST.index(row.status)


def _row(check: Mapping[str, Any], result: Mapping[str, Any], key: str, plan: Plan) -> Row:
    judged = result["expectations"]
    unmet = [each for each in judged if each["held"] is False]
    if result["status"] == Verdict.PASSED:
        expected = judged[0]["expected"] if len(judged) == 1 else f"{len(judged)} expectations"
        found = "as expected"
    elif unmet and result["class"] in ("assertion", "business"):
        expected, found = unmet[0]["expected"], unmet[0]["found"]
    else:
        expected, found = "", result["reason"]
    deciding = [run["runId"] for run in result["runs"] if run["verdict"] == result["status"]]
    is_draft = any(draft.file == check["file"] for draft in plan.drafts)
    return Row(
        check=check["name"],
        file=check["file"],
        device=result["device"],
        locale=check.get("locale"),
        status=result["status"],
        class_=result["class"],
        reason=result["reason"],
        cause=result["cause"],
        expected=expected,
        found=found,
        draft=is_draft,
        quarantined=check["quarantined"] and not is_draft,
        flaky=result["flaky"],
        attempt=deciding[-1] if deciding else None,
        command=_command(check, key, plan),
    )


def _command(check: Mapping[str, Any], key: str, plan: Plan) -> str:
    """`key` is like `sim:MODEL@RUNTIME`, and a phone's ends in `/NAME`."""
    kind, _, device = key.partition(":")
    simulator, _, phone = device.partition("/")
    if phone and plan.testflight:
        # `checkfarm test` would install the check's own build.
        return shlex.join(["checkfarm", "pr", "--device", phone, "--testflight", plan.testflight])
    words = ["checkfarm", "test", check["file"]]
    words += ["--locale", check["locale"]] if check.get("locale") else []
    if kind != "browser":
        words += ["--device", phone] if phone else ["--sim", simulator]
        words += ["--app", plan.app] if plan.app else []
    return shlex.join(words)


def counts_of(rows: Sequence[Row]) -> Summary:
    counts: Counter[str] = Counter()
    for row in rows:
        if not row.draft:
            is_excused = row.quarantined and row.status is not Verdict.PASSED
            counts["quarantined" if is_excused else row.status.value] += 1
            counts["flaky"] += row.flaky
    return Summary(**counts)


def with_status(draft: Draft, rows: Sequence[Row]) -> Draft:
    worst = min((row for row in rows if row.file == draft.file), key=_rank, default=None)
    return draft.model_copy(
        update={"status": worst.status, "reason": worst.reason} if worst else {}
    )


def headline_of(plan: Plan, counts: Summary, cancelled: bool) -> str:
    if plan.error:
        return "The app does not build" if plan.build_errors else "The checks couldn't run"
    if not (plan.picked or cancelled):
        return "No check covers this change"
    others = (f"{n} {label}" for key, label in _COUNTED.items() if (n := getattr(counts, key)))
    return ", ".join([f"{counts.passed} passed", *others]) + (" (cancelled)" if cancelled else "")
