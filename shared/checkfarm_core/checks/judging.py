"""Whether an expectation holds on one screen."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import ROUND_HALF_UP, Context, Decimal

from rapidfuzz import fuzz, process

from checkfarm_core.checks.expectations import BOOLEANS, NEGATIVE_KINDS, Expectation
from checkfarm_core.checks.matching import Matcher
from checkfarm_core.checks.selectors import Selector
from checkfarm_core.locales.numbers import first_number
from checkfarm_core.locales.translator import Translator
from checkfarm_core.screens.model import Element, Screen
from checkfarm_core.screens.roles import SWITCHES, role_of

_SWITCH_WORDS = BOOLEANS | {"1": True, "0": False}


@dataclass(frozen=True)
class Judgement:
    expectation: Expectation
    held: bool | None
    found: str
    elements: tuple[Element, ...] = ()
    untranslatable: bool = False


def judge(expectation: Expectation, screen: Screen, translator: Translator) -> Judgement:
    """`expectation` has one text at most: see `Expectation.each`."""
    forbids = expectation.kind in NEGATIVE_KINDS or expectation.at_most is not None
    forbids |= expectation.count is not None and expectation.equals == 0
    if screen.blank or screen.system:
        found = "the screen is blank" if screen.blank else "the app is not in front"
        return Judgement(expectation, False, found)
    matcher = Matcher(screen, translator, forbidden=forbids)
    held, found, elements = _JUDGES[expectation.kind](expectation, screen, matcher, translator)
    judgement = Judgement(expectation, held, found, tuple(elements))
    # Forbidden text that is on the screen as written needs no translation to be a failure.
    if matcher.untranslatable and (held or expectation.kind not in NEGATIVE_KINDS):
        found = f'"{matcher.untranslatable[0]}" is not in the app\'s string tables; {found}'
        return replace(judgement, held=None, found=found, untranslatable=True)
    if held and screen.cut_off and (forbids or (expectation.count and not expectation.at_least)):
        found = f"{screen.why_cut_off}, so part of it may be missing"
        return replace(judgement, held=None, found=found)
    return judgement


_Finding = tuple[bool, str, list[Element]]


def describe(element: Element) -> str:
    text = element.label or element.value or element.id
    return f'{role_of(element.type)} "{text}"' if text else role_of(element.type)


def _texts(expectation: Expectation, screen: Screen, matcher: Matcher, _: Translator) -> _Finding:
    (text,) = expectation.text or expectation.no_text or ()
    phrase = matcher.phrase(text, partial=True)
    hits = [e for e in screen.content if any(t and phrase.matches(t) for t in (e.label, e.value))]
    found = f"in {describe(hits[-1])}" if hits else "not on the screen"
    return bool(hits) == bool(expectation.text), found, hits


def _selector(expectation: Expectation) -> Selector:
    selector: Selector = getattr(expectation, expectation.kind)
    return selector


def _presence(
    expectation: Expectation, screen: Screen, matcher: Matcher, translator: Translator
) -> _Finding:
    hits = matcher.find(_selector(expectation))
    if (
        not hits
        and expectation.visible
        and (near := _nearest(expectation.visible, screen, translator))
    ):
        return False, f"no match; the nearest is {describe(near)}", [near]
    found = describe(hits[0]) if hits else "no match"
    return bool(hits) == bool(expectation.visible), found, hits


def _nearest(selector: Selector, screen: Screen, translator: Translator) -> Element | None:
    """What matches all but the label, and has one much like it."""
    if selector.label is None:
        return None
    others = Matcher(screen, translator).find(selector.model_copy(update={"label": None}))
    labels = [translator.base(element.label) for element in others]
    best = process.extractOne(selector.label, labels, scorer=fuzz.ratio, score_cutoff=70)
    return others[best[2]] if best else None


def _count(expectation: Expectation, _: Screen, matcher: Matcher, __: Translator) -> _Finding:
    hits = matcher.find(_selector(expectation))
    most = len(hits) if expectation.at_most is None else expectation.at_most
    held = (
        expectation.equals in (None, len(hits)) and (expectation.at_least or 0) <= len(hits) <= most
    )
    return held, f"counted {len(hits)}", hits


def _value(
    expectation: Expectation, _: Screen, matcher: Matcher, translator: Translator
) -> _Finding:
    hits = matcher.find(_selector(expectation))
    wanted = expectation.equals
    phrase = matcher.phrase(wanted, literal=True) if isinstance(wanted, str) else None
    if len(hits) != 1:
        return False, f"ambiguous: {len(hits)} match" if hits else "not found", hits
    value = hits[0].content
    if phrase:
        held = phrase.matches(value)
    elif isinstance(wanted, bool):
        held = any(
            _SWITCH_WORDS.get(r.lower()) is wanted for r in (value, *translator.to_base(value))
        )
    else:
        number = first_number(value, decimal_comma=translator.decimal_comma)
        expected = Decimal(str(wanted))
        step = Decimal(1).scaleb(-expectation.decimals) if expectation.decimals else expected
        held = number is not None and expected == number.quantize(
            step, ROUND_HALF_UP, Context(prec=len(value) + 30)
        )
    if value != hits[0].value:
        return held, f'was empty, or the same as its placeholder, "{hits[0].value}"', hits
    if hits[0].type in SWITCHES and value in ("0", "1"):
        return held, "was on" if hits[0].is_on else "was off", hits
    return held, f'was "{value}"', hits


_JUDGES: dict[str, Callable[[Expectation, Screen, Matcher, Translator], _Finding]] = {
    "text": _texts,
    "no_text": _texts,
    "visible": _presence,
    "absent": _presence,
    "value": _value,
    "count": _count,
}
