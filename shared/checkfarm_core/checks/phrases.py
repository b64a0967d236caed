"""A text of a check, compared with what a screen shows in any language."""

import re
from functools import cached_property

from checkfarm_core.checks.patterns import pattern_of, search, whole_pattern_of
from checkfarm_core.locales.translator import Translator
from checkfarm_core.text import fold, normalise

_BLANK = "\ufffc"


def _has_piece(shown: str, readings: tuple[str, ...], piece: str) -> bool:
    """An app builds texts from pieces. One that a reading translates belongs to another text."""
    piece, shown = fold(piece), shown.casefold()
    # A format's argument may have swallowed what the app put after it: "Results 1 (of 70)".
    counted = rf"(?<!\d)(?<!\d[.,]){re.escape(piece)}(?![.,]?\d)"
    if any(map(str.isdecimal, piece)) and re.search(counted, shown):
        return True
    return bool(piece) and all(piece in text.casefold() for text in (shown, *readings))


class Phrase:
    """Exact and case-sensitive, or with `partial` a substring in any case; or a /regex/.

    A `loose` one is the whole text in any case, or a regex for it with no slashes around it.

    In another language, base text that was left untranslated is not what the check asked for,
    so it matches only when `forbidden`: a check never passes on it.
    """

    def __init__(
        self,
        text: str,
        translator: Translator,
        *,
        partial: bool = False,
        forbidden: bool = False,
        literal: bool = False,
        loose: bool = False,
    ) -> None:
        self._text = text
        self._translator = translator
        self._partial = partial
        self._loose = whole_pattern_of(text) if loose else None
        self._pattern = None if literal or loose else pattern_of(text)
        self._wanted = fold(text) if partial else normalise(text)
        self._whole = () if self._pattern else translator.to_locale(text)
        self._in_tables = bool(self._whole or self._pairs)
        self._forbidden = forbidden
        own = not self._pattern and translator.is_own(text, whole=forbidden)
        self._as_written = forbidden or own or not self._in_tables
        self.translatable = not translator.foreign or own or self._in_tables
        if self._whole and not own:
            translator.note(text, self._whole[0])

    def _accepts(self, text: str) -> bool:
        if self._loose:
            return search(self._loose, text)
        if self._pattern:
            return search(self._pattern, text)
        return self._wanted in text.casefold() if self._partial else self._wanted == text

    def matches(self, shown: str) -> bool:
        readings = self._translator.to_base(shown)
        if any(map(self._accepts, readings)) and not self._is_left_untranslated(shown, readings):
            self._translator.note(self._text, shown)
            return True
        if self._partial and self._whole:
            rest = shown.casefold()
            for text in self._lookalikes:
                rest = rest.replace(text, _BLANK)
            if any(_has_piece(rest, readings, piece) for piece in self._whole):
                return True
        if readings:
            return self._translator.is_own(shown) and self._accepts(shown)
        return self._as_written and self._accepts(shown)

    @cached_property
    def _pairs(self) -> list[tuple[str, str]]:
        return self._translator.translations(self._accepts)

    @cached_property
    def _lookalikes(self) -> list[str]:
        """Longer texts that hold the translation, and mean something else: "Nicht bezahlt"."""
        pieces = () if self._forbidden else {fold(piece) for piece in self._whole if piece}
        return [
            local.casefold()
            for piece in pieces
            for base, local in self._translator.holding(piece)
            if local.casefold() not in pieces and not self._accepts(base)
        ]

    def _is_left_untranslated(self, shown: str, readings: tuple[str, ...]) -> bool:
        """ "Bestellung · Failed" reads "Order · Failed", and no table made that "Failed"."""
        for base, local in () if self._as_written else self._pairs:
            if base.casefold() not in shown.casefold() or local.casefold() in shown.casefold():
                continue
            if written := re.search(re.escape(base), shown, re.I):
                others = self._translator.to_base(shown.replace(written[0], _BLANK))
                if any(other.replace(_BLANK, written[0]) in readings for other in others):
                    return not any(map(self._accepts, others))
        return False
