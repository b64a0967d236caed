"""The checks to run for a change, each with its reasons."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from checkfarm_client.folder import ProjectFolder
from checkfarm_client.impact.catalogs import fills
from checkfarm_client.impact.diffing import Diff, FileChange
from checkfarm_client.impact.inputs import changed_inputs
from checkfarm_client.impact.outlines import HOLE, Key
from checkfarm_client.impact.routes import Route, find_routes
from checkfarm_client.impact.screens import AppMap
from checkfarm_client.impact.sources import Checkout, Outlines
from checkfarm_client.impact.tracing import Cause, Trace, Untraced, trace
from checkfarm_client.impact.visits import Recogniser, Visit, find_visits, plain
from checkfarm_client.lab import Lab
from checkfarm_core.checks.loading import CheckFile
from checkfarm_core.checks.project import FOLDER, Project
from checkfarm_core.recordings import Recording
from checkfarm_core.text import shorten

# Anything further down a screen may need scrolling to.
_MOST_SURE = 8
_MOST_NAMED = 3


@dataclass(frozen=True)
class ChangedScreen:
    """`ids` and `texts` are surely shown on it, new ones first.

    `route` is the literal steps that reach it from a launch, or None when they are not known. It
    needs the `launch` and the fixtures of the check `start`.
    """

    name: str
    files: tuple[str, ...]
    title: str = ""
    ids: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()
    route: tuple[str, ...] | None = None
    start: CheckFile | None = None


@dataclass(frozen=True)
class Pick:
    """`file` is absolute."""

    file: Path
    name: str
    reasons: tuple[str, ...]


@dataclass(frozen=True)
class Impact:
    picks: tuple[Pick, ...]
    screens: tuple[ChangedScreen, ...]
    # The changed screens that no check visits.
    uncovered: tuple[ChangedScreen, ...]
    # Sentences: what could not be traced, and what runs because of it.
    untraced: tuple[str, ...]
    total: int


def select(lab: Lab, folder: ProjectFolder, diff: Diff) -> Impact:
    project, _ = folder.load()
    top, root = diff.top.resolve(), folder.root.resolve()
    prefix = f"{root.relative_to(top).as_posix()}/" if top in root.parents else ""
    in_project = {
        path.removeprefix(prefix): change
        for change in diff.changes
        for path in filter(None, (change.old_path, change.path))
        if path.startswith(prefix)
    }
    reasons: dict[str, list[str]] = defaultdict(list)
    inputs: set[str] = set()
    for loaded in project.checks:
        for path, reason in changed_inputs(folder, loaded, in_project):
            # A check's media may be the app's too.
            inputs |= {prefix + path} if path.endswith((".yaml", ".yml", ".json")) else set()
            reasons[loaded.file].append(reason)
    changes = [c for c in diff.changes if c.path not in inputs and _is_source(c, project, prefix)]
    catalogs = [posixpath.normpath(prefix + path) for path in project.matrix.translations.values()]
    traced = trace(changes, Checkout(top), Outlines.of_checkout(top), prefix, catalogs)

    picker = _Picker(traced, project.checks, reasons)
    if traced.app and (traced.screens or traced.removed):
        picker.follow_recordings(traced.app, lab)
    picker.run_all_for(traced.untraced)
    if traced.app and not traced.untraced:
        picker.run_web_checks()
    picks = (
        Pick(folder.root / loaded.file, loaded.name, tuple(dict.fromkeys(reasons[loaded.file])))
        for loaded in project.checks
        if reasons[loaded.file]
    )
    found = tuple(picker.screens), tuple(picker.uncovered), tuple(picker.untraced)
    return Impact(tuple(picks), *found, len(project.checks))


def _is_source(change: FileChange, project: Project, prefix: str) -> bool:
    """Not the project's own folder, nor a build that git was not told to ignore."""
    path = change.path.removeprefix(prefix)
    builds = ("build/", *(f"{posixpath.normpath(c.check.app.path or '')}/" for c in project.checks))
    is_built = change.before is None and f"{path}/".startswith(builds)
    return not (is_built or path.startswith(f"{FOLDER}/"))


class _Picker:
    def __init__(
        self, traced: Trace, checks: Sequence[CheckFile], reasons: dict[str, list[str]]
    ) -> None:
        self.screens: list[ChangedScreen] = []
        self.uncovered: list[ChangedScreen] = []
        self.untraced: list[str] = []
        self._trace, self._checks, self._reasons = traced, checks, reasons

    def run_all_for(self, untraced: Sequence[Untraced]) -> None:
        alike: dict[str, list[str]] = defaultdict(list)
        for each in untraced:
            alike[each.why].append(each.file)
        sentences = [
            f"{files[0]}{f' (and {len(files) - 1:,} more)' if files[1:] else ''} {why}, "
            "so every check runs."
            for why, files in alike.items()
        ]
        self.untraced += sentences
        for loaded in self._checks:
            self._reasons[loaded.file] += sentences[:1]

    def run_web_checks(self) -> None:
        if web := [loaded for loaded in self._checks if loaded.check.app.url]:
            self.untraced.append("A web app's sources are not traced, so all of its checks run.")
            for loaded in web:
                self._reasons[loaded.file].append(self.untraced[-1])

    def follow_recordings(self, app: AppMap, lab: Lab) -> None:
        kept: dict[tuple[str, str], list[Recording]] = defaultdict(list)
        for each in lab.export_recordings():
            kept[each.file, each.path_digest].append(each.recording)
        recogniser = Recogniser(app)
        recorded = [(c, kept[c.file, c.check.path_digest]) for c in self._checks]
        visits = find_visits(app, recogniser, recorded)
        routes = find_routes(app, recogniser, visits)
        changed = sorted(self._trace.screens, key=app.name)
        for visit in visits:
            self._reasons[visit.loaded.file] += self._why(app, visit, changed)
        for screen in changed:
            self._pick_around(app, screen, visits)
            if screen not in self._trace.deleted:
                self.screens.append(self._describe(app, screen, routes.get(screen)))
                if not any(screen in visit.screens for visit in visits):
                    self.uncovered.append(self.screens[-1])

    def _why(self, app: AppMap, visit: Visit, changed: list[Key]) -> Iterator[str]:
        visited = [screen for screen in changed if screen in visit.screens]
        for screen in visited[:_MOST_NAMED]:
            yield f"It visits {app.name(screen)}, which {_how(self._trace.screens[screen][0])}."
        if more := len(visited[_MOST_NAMED:]):
            yield f"It visits {more:,} more of the changed screens."
        if gone := _first_seen(self._trace.removed, visit.words):
            yield f'It meets "{shorten(gone.replace(HOLE, "…"))}", which the change takes away.'
        if visit.gap:
            yield visit.gap
        elif visit.unknown is not None and not visited:
            name = f', "{shorten(visit.unknown)}",' if visit.unknown else ""
            yield f"It visits a screen{name} that matches none in the sources."

    def _pick_around(self, app: AppMap, screen: Key, visits: list[Visit]) -> None:
        """A recording misses a screen that has no words of its own, or that passes by itself."""
        settled = set[Key]().union(*(visit.settled for visit in visits))
        around: set[Key] = set()
        is_anywhere, pending = False, [screen]
        for each in pending:
            doors = app.doors.get(each, [])
            is_frame = each in app.containers and any(each in visit.screens for visit in visits)
            if each in settled or is_frame:
                continue
            if any(p.role == "title" and HOLE not in p.text for p in app.phrases(each)) or (
                app.sure_phrases(each)
            ):
                doors = [door for door in doors if door.place in ("whole", "root")]
            else:
                is_anywhere |= not doors
            for reach in map(app.behind, doors):
                is_anywhere |= reach.is_anywhere
                pending += reach.screens.keys() - around
                around |= reach.screens.keys()
        name = app.name(screen)
        near = [
            v for v in visits if screen not in v.screens and (is_anywhere or around & v.screens)
        ]
        for visit in near:
            self._reasons[visit.loaded.file].append(f"It may pass through {name}, which changed.")
        if near:
            which = "every check runs" if is_anywhere else "the checks that come near it run"
            self.untraced.append(f"No recording shows when {name} appears, so {which}.")

    def _describe(self, app: AppMap, screen: Key, route: Route | None) -> ChangedScreen:
        added, removed = self._trace.added, self._trace.removed
        shown: dict[str, list[str]] = defaultdict(list)
        for phrase in app.sure_phrases(screen):
            text = app.texts.of(phrase.text)[0]
            if HOLE not in text and text not in shown[phrase.role]:
                shown[phrase.role].append(text)
        ids, texts = (
            tuple(sorted(shown[role][:_MOST_SURE], key=lambda text: text not in added))
            for role in ("id", "text")
        )
        titles = (app.texts.of(door.title)[0] for door in app.doors.get(screen, ()) if door.title)
        title = next(
            (t for t in (*shown["title"], *titles) if HOLE not in t and t not in removed), ""
        )
        files = tuple(dict.fromkeys(cause.file for cause in self._trace.screens[screen]))
        found = ChangedScreen(app.name(screen), files, title, ids, texts)
        return replace(found, route=route.steps, start=route.start) if route else found


def _how(cause: Cause) -> str:
    if not cause.subject:
        return "changed"
    return f"uses {cause.subject}, changed in {posixpath.basename(cause.file)}"


def _first_seen(texts: set[str], words: set[str]) -> str | None:
    for text in sorted(texts):
        wanted = plain(text)
        is_template = HOLE in wanted and sum(map(str.isalpha, wanted)) > 2
        if wanted in words or (is_template and any(fills(wanted, word) for word in words)):
            return text
    return None
