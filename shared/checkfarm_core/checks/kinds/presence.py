"""`visible` and `absent`."""

from typing import TYPE_CHECKING

from rapidfuzz import fuzz, process

from checkfarm_core.checks.kinds.kind import Finding, Kind, Reading, describe
from checkfarm_core.checks.matching import Matcher
from checkfarm_core.checks.selectors import Selector
from checkfarm_core.screens.model import Element

if TYPE_CHECKING:
    from checkfarm_core.checks.expectations import Expectation


def _judge(expectation: "Expectation", reading: Reading) -> Finding:
    hits, forbids = reading.matcher.find(expectation.subject), expectation.rule.forbids
    if not (hits or forbids) and (near := _nearest(expectation.subject, reading)):
        return False, f"no match; the nearest is {describe(near)}", [near]
    return bool(hits) != forbids, describe(hits[0]) if hits else "no match", hits


def _nearest(selector: Selector, reading: Reading) -> Element | None:
    """What matches all but the label, and has one much like it."""
    if selector.label is None:
        return None
    matcher = Matcher(reading.screen, reading.translator)
    others = matcher.find(selector.model_copy(update={"label": None}))
    labels = [reading.translator.base(element.label) for element in others]
    best = process.extractOne(selector.label, labels, scorer=fuzz.ratio, score_cutoff=70)
    return others[best[2]] if best else None


VISIBLE = Kind(_judge)
ABSENT = Kind(_judge, forbids=True)
