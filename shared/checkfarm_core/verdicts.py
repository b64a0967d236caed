"""Verdicts, their classes, and the rules for exit codes and retries."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Literal

from pydantic import Field

from checkfarm_core.models import Message

EXIT_USAGE = 3
EXIT_INTERRUPTED = 130

Cause = Literal["app", "check", "environment"]


class Verdict(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    NEEDS_REVIEW = "needs_review"
    COULDNT_RUN = "couldnt_run"


# The first verdict present decides a suite's exit code.
_EXIT_CODES = {Verdict.FAILED: 1, Verdict.COULDNT_RUN: 3, Verdict.NEEDS_REVIEW: 2}

_CAUSES: dict[Verdict, dict[str, Cause]] = {
    Verdict.COULDNT_RUN: {
        "usage": "check",
        "model": "environment",
        "replay": "check",
        "environment": "environment",
        "simulator": "environment",
        "wda": "environment",
        "browser": "environment",
        "install": "environment",
        "launch": "environment",
        "busy": "environment",
        "budget": "check",
        "stopped": "environment",
        "system_dialog": "check",
        "unknown_outcome": "environment",
        "device_lost": "environment",
        "business_evidence": "app",
        "internal": "environment",
    },
    Verdict.FAILED: {
        "app_crashed": "app",
        "app_not_running": "app",
        "blocked": "app",
        "assertion": "app",
        "business": "app",
        "budget_exceeded": "app",
        "finding": "app",
        "drift": "app",
    },
    Verdict.NEEDS_REVIEW: {
        "no_assertions": "check",
        "held_before_flow": "check",
        "step_not_done": "check",
        "budget_unmeasured": "environment",
        "finding": "check",
        "drift": "check",
        "untranslatable": "check",
    },
}

_MACHINE_FAULTS = frozenset(
    {"environment", "simulator", "wda", "install", "launch", "busy", "device_lost", "internal"}
    | {"browser"}
)


class Outcome(Message):
    """A verdict, with why it was reached and whose problem it is."""

    verdict: Verdict
    class_: str | None = Field(default=None, alias="class")
    reason: str = ""
    cause: Cause | None = None

    @classmethod
    def of(cls, verdict: Verdict, class_: str, reason: str) -> "Outcome":
        return cls(verdict=verdict, class_=class_, reason=reason, cause=_CAUSES[verdict][class_])

    @property
    def retryable(self) -> bool:
        """Whether `--retries` covers it: a failure, or a fault of the machine."""
        if self.verdict is Verdict.COULDNT_RUN:
            return self.class_ in _MACHINE_FAULTS
        return self.verdict is Verdict.FAILED


PASSED = Outcome(verdict=Verdict.PASSED)


def couldnt_run(class_: str, reason: str) -> Outcome:
    return Outcome.of(Verdict.COULDNT_RUN, class_, reason)


def failed(class_: str, reason: str) -> Outcome:
    return Outcome.of(Verdict.FAILED, class_, reason)


def needs_review(class_: str, reason: str) -> Outcome:
    return Outcome.of(Verdict.NEEDS_REVIEW, class_, reason)


def exit_code(verdicts: Iterable[Verdict]) -> int:
    present = set(verdicts)
    return next((code for verdict, code in _EXIT_CODES.items() if verdict in present), 0)
