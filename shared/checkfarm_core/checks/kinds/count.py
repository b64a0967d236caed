"""`count`."""

from typing import TYPE_CHECKING

from checkfarm_core.checks.kinds.kind import Finding, Kind, Reading

if TYPE_CHECKING:
    from checkfarm_core.checks.expectations import Expectation


def _judge(expectation: "Expectation", reading: Reading) -> Finding:
    hits = reading.matcher.find(expectation.subject)
    most = len(hits) if expectation.at_most is None else expectation.at_most
    held = (
        expectation.equals in (None, len(hits)) and (expectation.at_least or 0) <= len(hits) <= most
    )
    return held, f"counted {len(hits)}", hits


COUNT = Kind(_judge, bounds=("equals", "at_least", "at_most"))
