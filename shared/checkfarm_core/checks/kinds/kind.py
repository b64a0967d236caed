"""What a kind of expectation is given, and what it gives."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from checkfarm_core.checks.matching import Matcher
from checkfarm_core.locales.translator import Translator
from checkfarm_core.screens.model import Element, Screen
from checkfarm_core.screens.roles import role_of

if TYPE_CHECKING:
    from checkfarm_core.checks.expectations import Expectation

# Whether it held, what was found, and the elements that decided it.
Finding = tuple[bool, str, list[Element]]


@dataclass(frozen=True)
class Reading:
    screen: Screen
    matcher: Matcher
    translator: Translator


@dataclass(frozen=True)
class Kind:
    judge: Callable[["Expectation", Reading], Finding]
    # It holds when something is not there, so a screen that was not wholly read proves nothing.
    forbids: bool = False
    # It needs one of these keys, and takes no others.
    bounds: tuple[str, ...] = ()


def describe(element: Element) -> str:
    text = element.label or element.value or element.id
    return f'{role_of(element.type)} "{text}"' if text else role_of(element.type)
