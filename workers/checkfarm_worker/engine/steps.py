"""Where each step of a check stands, which is what its recording is keyed by."""

import re
from collections.abc import Iterator

from checkfarm_core.checks.model import Check
from checkfarm_core.checks.steps import Step, StepMapping, Steps, acts
from checkfarm_core.models import digest
from checkfarm_worker.engine.job import Job

_ASKS_FOR_RELAUNCH = re.compile(
    r"\b(?:relaunch|re-?open|restart|force[- ]quit"
    r"|(?:quit|kill|close) and (?:re-?)?(?:open|launch))"
    r"(?: (?:the )?app\b|\W*$)",
    re.I,
)
_NOT_ASKING = re.compile(r"\b(?:tap|press|don't|do not|without|never)\s+(?:re|quit|kill)", re.I)


def keyed(parent: str, branch: str | int, steps: Steps | None) -> list[tuple[str, Step]]:
    return [(digest(parent, branch, index), step) for index, step in enumerate(steps or ())]


def numbered(check: Check) -> Iterator[tuple[int, str, Step]]:
    """Each step with its key and its number, which is 0 in `before` and `after`."""
    for index, (key, step) in enumerate(zip(check.step_keys(), check.flow, strict=True)):
        number = index - len(check.before) + 1
        yield number if 1 <= number <= len(check.steps) else 0, key, step


def certain_actions(key: str, step: Step) -> Iterator[tuple[str, Step]]:
    """The acting steps that every run of `step` takes."""
    if isinstance(step, StepMapping) and (step.optional or step.if_ or step.while_ or step.retry):
        return
    if isinstance(step, str) or acts(step):
        yield key, step
        return
    for nested_key, nested in keyed(key, 0, step.steps):
        yield from certain_actions(nested_key, nested)


def asks_for_relaunch(job: Job, step: Step) -> bool:
    """With no `relaunch` key, a sentence for the model is read by its words."""
    if job.check.relaunch is not None:
        return False
    is_sentence = isinstance(step, str) or bool(step.do and not step.optional)
    if not is_sentence or job.literal.plan(str(step)) is not None:
        return False
    unquoted = re.sub(r'"[^"]*"|“[^”]*”', '"…"', str(step))
    return bool(_ASKS_FOR_RELAUNCH.search(unquoted)) and not _NOT_ASKING.search(unquoted)
