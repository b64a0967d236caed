"""`text` and `no_text`."""

from typing import TYPE_CHECKING

from checkfarm_core.checks.kinds.kind import Finding, Kind, Reading, describe

if TYPE_CHECKING:
    from checkfarm_core.checks.expectations import Expectation


def _judge(expectation: "Expectation", reading: Reading) -> Finding:
    (text,) = expectation.subject
    phrase, shown = reading.matcher.phrase(text, partial=True), reading.screen.content
    hits = [e for e in shown if any(t and phrase.matches(t) for t in (e.label, e.value))]
    found = f"in {describe(hits[-1])}" if hits else "not on the screen"
    return bool(hits) != expectation.rule.forbids, found, hits


TEXT = Kind(_judge)
NO_TEXT = Kind(_judge, forbids=True)
