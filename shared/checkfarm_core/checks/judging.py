"""Whether an expectation holds on one screen."""

from dataclasses import dataclass, replace

from checkfarm_core.checks.expectations import Expectation
from checkfarm_core.checks.kinds.kind import Reading
from checkfarm_core.checks.matching import Matcher
from checkfarm_core.locales.translator import Translator
from checkfarm_core.screens.model import Element, Screen


@dataclass(frozen=True)
class Judgement:
    expectation: Expectation
    held: bool | None
    found: str
    elements: tuple[Element, ...] = ()
    untranslatable: bool = False


def judge(expectation: Expectation, screen: Screen, translator: Translator) -> Judgement:
    """`expectation` has one text at most: see `Expectation.each`."""
    rule = expectation.rule
    forbids = rule.forbids or expectation.at_most is not None
    forbids |= expectation.count is not None and expectation.equals == 0
    if screen.blank or screen.system:
        found = "the screen is blank" if screen.blank else "the app is not in front"
        return Judgement(expectation, False, found)
    matcher = Matcher(screen, translator, forbidden=forbids)
    held, found, elements = rule.judge(expectation, Reading(screen, matcher, translator))
    judgement = Judgement(expectation, held, found, tuple(elements))
    # Forbidden text that is on the screen as written needs no translation to be a failure.
    if matcher.untranslatable and (held or not rule.forbids):
        found = f'"{matcher.untranslatable[0]}" is not in the app\'s string tables; {found}'
        return replace(judgement, held=None, found=found, untranslatable=True)
    if held and screen.cut_off and (forbids or (expectation.count and not expectation.at_least)):
        found = f"{screen.why_cut_off}, so part of it may be missing"
        return replace(judgement, held=None, found=found)
    return judgement
