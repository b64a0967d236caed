"""`value`."""

from decimal import ROUND_HALF_UP, Context, Decimal
from typing import TYPE_CHECKING

from checkfarm_core.checks.kinds.kind import Finding, Kind, Reading
from checkfarm_core.locales.numbers import first_number
from checkfarm_core.screens.roles import SWITCHES

if TYPE_CHECKING:
    from checkfarm_core.checks.expectations import Expectation

BOOLEANS = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}
_SWITCH_WORDS = BOOLEANS | {"1": True, "0": False}


def _judge(expectation: "Expectation", reading: Reading) -> Finding:
    matcher, translator = reading.matcher, reading.translator
    hits = matcher.find(expectation.subject)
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


VALUE = Kind(_judge, bounds=("equals",))
