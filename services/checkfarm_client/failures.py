"""What did not pass in a suite, each with the step that it reached and a frame on disk."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from checkfarm_client.lab import Lab
from checkfarm_core.errors import CheckfarmError
from checkfarm_core.results import AttemptResult
from checkfarm_core.text import shorten
from checkfarm_core.verdicts import Verdict

_URGENCY = (Verdict.FAILED, Verdict.COULDNT_RUN, Verdict.NEEDS_REVIEW)


@dataclass(frozen=True)
class Failure:
    check: str
    file: str
    device: str
    locale: str | None
    status: Verdict
    class_: str
    reason: str
    quarantined: bool
    attempt: str | None
    step: str | None = None
    frame: Path | None = None

    def lines(self) -> Iterator[str]:
        where = " · ".join(filter(None, (self.device, self.locale)))
        held = ", quarantined" * self.quarantined
        yield f"{self.status}{held}: {self.check} ({self.file}) on {where}"
        yield f"  {self.class_}: {shorten(self.reason, 600)}"
        if self.step:
            yield f"  {shorten(self.step, 300)}"
        if self.frame:
            yield f"  Frame: {self.frame}"


def failures_in(lab: Lab, results: Path, detailed: int) -> list[Failure]:
    """The most urgent first, and each check once before any twice. `detailed` get their frames."""
    found = [
        Failure(
            check["name"],
            check["file"],
            result["device"],
            check.get("locale"),
            Verdict(result["status"]),
            result["class"],
            result["reason"],
            check["quarantined"],
            result["runs"][-1]["runId"] if result["runs"] else None,
        )
        for check in json.loads(results.read_bytes())["checks"]
        for result in check["results"]
        if result["status"] != Verdict.PASSED
    ]
    firsts = set({(each.file, each.status): each for each in reversed(found)}.values())
    found.sort(key=lambda f: (f.quarantined, _URGENCY.index(f.status), f not in firsts))
    return [_detailed(lab, each, results.parent) for each in found[:detailed]] + found[detailed:]


def _detailed(lab: Lab, failure: Failure, folder: Path) -> Failure:
    # The verdict stands, whether or not the lab can show more.
    with suppress(CheckfarmError):
        if failure.attempt and (result := lab.attempt(failure.attempt).result):
            failure = replace(failure, step=_step_reached(result))
            if sha := result.telling_frame:
                (frame := folder / "frames" / f"{sha[:16]}.jpg").parent.mkdir(exist_ok=True)
                frame.write_bytes(lab.blob(sha))
                return replace(failure, frame=frame)
    return failure


def _step_reached(result: AttemptResult) -> str | None:
    steps = [step for step in result.steps if step.step and step.mode != "dialog"]
    if stopped := next((step for step in steps if not step.done), None):
        return f"At step {stopped.step}: {stopped.text}"
    return f"After step {steps[-1].step}: {steps[-1].text}" if steps else None
