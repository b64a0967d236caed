"""Which of the sources' screens a check visits, going by what its recordings saw."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from checkfarm_client.impact.catalogs import fills
from checkfarm_client.impact.outlines import HOLE, Key
from checkfarm_client.impact.screens import AppMap
from checkfarm_core.checks.loading import CheckFile
from checkfarm_core.checks.model import Check
from checkfarm_core.checks.patterns import is_pattern
from checkfarm_core.checks.selectors import Selector
from checkfarm_core.checks.steps import StepMapping, acts, walk_steps
from checkfarm_core.recordings import Recording, Signature
from checkfarm_core.screens.rows import gist
from checkfarm_core.text import has_letters, normalise

_QUOTED = re.compile(r'"([^"]+)"|“([^”]+)”')
_FEWEST_LETTERS = 3


def plain(text: str) -> str:
    """As a recording would have it."""
    return gist(normalise(text))


@dataclass(frozen=True)
class Sighting:
    screens: frozenset[Key]
    # No screen in the sources accounts for it, so it may be any.
    is_unknown: bool


class Recogniser:
    """Tells screens apart by their words and ids."""

    def __init__(self, app: AppMap) -> None:
        self._app = app
        self._words: dict[str, set[Key]] = defaultdict(set)
        self._titles: dict[str, set[Key]] = defaultdict(set)
        self._any_title: set[Key] = set()
        self._sightings: dict[Signature, Sighting] = {}
        self._showing: dict[tuple[str, bool], set[Key]] = {}
        for screen in app.screens:
            for literal, role, _ in set(app.phrases(screen)):
                index = self._titles if role in ("title", "page") else self._words
                for text in map(plain, app.texts.of(literal)) if role != "key" else ():
                    if sum(map(str.isalpha, text)) >= (_FEWEST_LETTERS if HOLE in text else 1):
                        index[text].add(screen)
                    elif index is self._titles:
                        self._any_title.add(screen)
        self._templates = [
            [text for text in index if HOLE in text] for index in (self._words, self._titles)
        ]

    def sighting(self, signature: Signature) -> Sighting:
        if signature not in self._sightings:
            self._sightings[signature] = self._sight(signature)
        return self._sightings[signature]

    def showing(self, text: str, as_title: bool = False) -> set[Key]:
        if (text, as_title) not in self._showing:
            index = self._titles if as_title else self._words
            # A row's label is its texts, joined.
            pieces = {text} if as_title else {text, *text.split(", ")}
            known = [t for t in self._templates[as_title] if any(fills(t, p) for p in pieces)]
            found = (index.get(each, ()) for each in (*pieces, *known))
            self._showing[text, as_title] = set[Key]().union(*found)
        return self._showing[text, as_title]

    def likeliest(self, texts: Sequence[str], titled: frozenset[Key] = frozenset()) -> set[Key]:
        """A screen is left out only when a far likelier one accounts for all that suggests it."""
        evidence: dict[Key, set[str]] = defaultdict(set)
        for text in texts:
            for screen in self.showing(text):
                evidence[screen].add(text)
        found = set(titled)
        for screen in sorted(evidence, key=lambda key: -len(evidence[key])):
            own = evidence[screen]
            likelier = (k for k in found if k in titled or len(evidence.get(k, ())) >= 2 * len(own))
            if own.difference(*(evidence.get(key, ()) for key in likelier)):
                found.add(screen)
        return found

    def _sight(self, signature: Signature) -> Sighting:
        if signature.system:
            return Sighting(frozenset(), False)
        title = signature.title
        titled = frozenset(self.showing(title, True) if title else ())
        screens = self.likeliest(list(words_of(signature)), titled)
        leaves = screens - self._app.containers
        if title and not titled:
            leaves &= self._any_title | self.showing(title)
        return Sighting(frozenset(screens), not (titled or leaves))


def words_of(signature: Signature) -> set[str]:
    marks = (*signature.marks, *signature.rows)
    return {text for mark in marks for text in (mark.name, mark.id) if has_letters(text)}


@dataclass
class Visit:
    """What is known of one check's way through the app."""

    loaded: CheckFile
    recordings: Sequence[Recording]
    # Why its way is not known, as a sentence.
    gap: str = ""
    screens: set[Key] = field(default_factory=set)
    # Those of its screens that stayed long enough to be touched or judged.
    settled: set[Key] = field(default_factory=set)
    # The title of a screen that it shows and no source accounts for.
    unknown: str | None = None
    words: set[str] = field(default_factory=set)


def find_visits(
    app: AppMap, recogniser: Recogniser, checks: Sequence[tuple[CheckFile, list[Recording]]]
) -> list[Visit]:
    visits = [_visit(recogniser, loaded, recordings) for loaded, recordings in checks]
    for visit in visits:
        check = visit.loaded.check
        if check.launch.url or not visit.recordings:
            # Before its first read, it was on a screen that launches begin with.
            visit.screens |= _first_screens(app, recogniser, visits, check)
        _add_ways_in(app, visit.screens)
    return visits


def _visit(recogniser: Recogniser, loaded: CheckFile, recordings: list[Recording]) -> Visit:
    visit = Visit(loaded, recordings)
    for form in (form for each in recordings for step in each.steps for form in step.forms):
        touched = [action.screen for action in form.actions]
        for signature in filter(None, (*touched, form.after)):
            sighting = recogniser.sighting(signature)
            visit.screens |= sighting.screens
            visit.settled |= sighting.screens if signature in touched else set()
            visit.words |= words_of(signature)
            if sighting.is_unknown:
                visit.unknown = signature.name
    named = [plain(text) for text in _named(loaded.check, with_actions=not recordings)]
    visit.words.update(named)
    judged = recogniser.likeliest(named).union(*(recogniser.showing(t, True) for t in named))
    # What it expects says little where a recording has seen the screen that shows it.
    if any((screens := recogniser.showing(t)) and not screens & visit.screens for t in named):
        visit.screens |= judged
    visit.screens |= set() if recordings else judged
    visit.settled |= judged
    recorded = Counter({step.key: step.text for each in recordings for step in each.steps}.values())
    missing = Counter(str(step) for step in walk_steps(loaded.check.flow) if acts(step)) - recorded
    if missing and recordings:
        visit.gap = f"Its step `{next(iter(missing))}` was never recorded, so it may go anywhere."
    elif missing:
        visit.gap = "It has no recording yet, so the screens that it visits are not known."
    elif not visit.screens:
        visit.gap = "What it sees matches no screen in the sources."
    return visit


def _named(check: Check, with_actions: bool) -> Iterator[str]:
    """The texts and ids that it expects to find."""
    expectations = [*check.on_screen, *check.somewhere]
    targets: list[str | Selector | None] = []
    for step in walk_steps(check.flow):
        if isinstance(step, StepMapping):
            expectations += step.expect or ()
            targets += [step.wait_for, *([step.tap, step.into] if with_actions else [])]
        elif with_actions:
            targets += (straight or curly for straight, curly in _QUOTED.findall(step))
    for each in expectations:
        if not each.rule.forbids:
            targets += each.subject if isinstance(each.subject, tuple) else [each.subject]
    for target in targets:
        texts = (target.id, target.label, target.text) if isinstance(target, Selector) else [target]
        yield from (text for text in texts if text and not is_pattern(text))


def _first_screens(
    app: AppMap, recogniser: Recogniser, visits: list[Visit], check: Check
) -> set[Key]:
    alike: set[Key] = set()
    every: set[Key] = set()
    for visit in visits:
        other = visit.loaded.check
        start = other.launch.args, other.launch.env, other.seed
        for recording in visit.recordings if not other.launch.url else ():
            for action in recording.steps[0].forms[0].actions[:1]:
                screens = recogniser.sighting(action.screen).screens
                every |= screens
                alike |= (
                    screens if start == (check.launch.args, check.launch.env, check.seed) else set()
                )
    held = (key for key, doors in app.doors.items() if any(d.place != "opens" for d in doors))
    return alike or (every | set(held))


def _add_ways_in(app: AppMap, screens: set[Key]) -> None:
    """A check is also on whatever holds its screens, and came through something that opens them."""
    pending = sorted(screens)
    for screen in pending:
        holders: set[Key] = set()
        openers: set[Key] = set()
        for door in app.doors.get(screen, ()):
            (openers if door.place == "opens" else holders).update(app.behind(door).screens)
        found = holders if holders or (openers - {screen}) & screens else openers
        pending += found - screens
        screens |= found
