"""Follows a diff through the sources to the screens that it changes."""

import gc
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from checkfarm_client.impact import catalogs
from checkfarm_client.impact.catalogs import Entries, Texts, read_catalog
from checkfarm_client.impact.diffing import FileChange
from checkfarm_client.impact.files import (
    OBJECTIVE_C,
    Kind,
    describe,
    is_vendored,
    kind_of,
    only_lists,
)
from checkfarm_client.impact.outlines import ANY_TYPE, IMPORT, Declaration, Key, Outline
from checkfarm_client.impact.screens import AppMap, Reach
from checkfarm_client.impact.sources import Outlines, outline
from checkfarm_core.text import shorten

_LANGUAGE = re.compile(r"(?:^|/)([a-z]{2})(?:[-_][A-Za-z]{2,4})?(?=\.lproj/|/|\.json$)")


@dataclass(frozen=True)
class Cause:
    file: str
    # Like `ItemStore.update`, or `the string "Save"`. Empty when the screen's own code changed.
    subject: str


@dataclass(frozen=True)
class Untraced:
    file: str
    why: str

    def __str__(self) -> str:
        return f"{self.file} {self.why}"


@dataclass
class Trace:
    """`app` is None when no source changed."""

    app: AppMap | None = None
    screens: dict[Key, list[Cause]] = field(default_factory=dict)
    untraced: list[Untraced] = field(default_factory=list)
    # Texts and ids, as they are shown.
    added: set[str] = field(default_factory=set)
    removed: set[str] = field(default_factory=set)
    deleted: set[Key] = field(default_factory=set)


def trace(
    changes: Sequence[FileChange],
    tree: Mapping[str, bytes],
    outlines: Outlines,
    root: str = "",
    translations: Collection[str] = (),
) -> Trace:
    """`tree` is the repository after the change, and `root` is the project's folder in it."""
    # The graph is millions of objects and no garbage. Collecting would take a third of the time.
    collects = gc.isenabled()
    gc.disable()
    try:
        return _Tracer(changes, tree, outlines, root, translations).run()
    finally:
        if collects:
            gc.enable()


class _Tracer:
    def __init__(
        self,
        changes: Sequence[FileChange],
        tree: Mapping[str, bytes],
        outlines: Outlines,
        root: str,
        translations: Collection[str],
    ) -> None:
        self._tree, self._outlines, self._root = tree, outlines, root
        self._translations = translations
        self._changes = changes
        # A rename is a deletion and an addition, whose declarations cancel out.
        self._before = {c.old_path or c.path: c.before for c in changes if c.before is not None}
        self._after = {c.path: c.after for c in changes if c.after is not None}
        self._paths = dict.fromkeys(sorted({*self._before, *self._after}))
        self._trace = Trace()

    def run(self) -> Trace:
        self._give_up_on_other_files()
        old, new = (
            {path: outline(path, data, True) for path, data in side.items() if self._is(path)}
            for side in (self._before, self._after)
        )
        changed = _changed_declarations(old, new)
        keys = self._changed_keys()
        notes = [path for path in self._paths if self._is(path, "note")]
        if not (changed or keys or notes):
            return self._trace
        kept = list(self._unchanged_sources())
        now = [*kept, *((path, each) for path, found in new.items() for each in found)]
        was = [(path, _bygone(each)) for path, found in old.items() for each in found]
        texts_now, texts_before = self._catalogs(self._after), self._catalogs(self._before)
        shared = self._catalogs({p: None for p in self._tree if p not in self._paths})
        packages = {path for path in self._tree if path.endswith("Package.swift")}
        app = AppMap([*now, *was], Texts([*texts_now, *texts_before, *shared]), packages)
        self._trace.app = app
        self._trace.deleted = {_key(each) for _, each in was} - {_key(each) for _, each in now}
        shown = _shown(now, Texts([*texts_now, *shared]))
        shown_before = _shown([*kept, *was], Texts([*texts_before, *shared]))
        self._trace.added, self._trace.removed = shown - shown_before, shown_before - shown
        for path, found in changed.items():
            if not app.screens:
                self._give_up(path, "changed, and no screen was found in the sources")
            self._follow(app, path, self._with_presenters(app, found))
        if keys or notes:
            self._follow_strings(app, _Literals([*now, *was]), keys, notes)
        return self._trace

    def _is(self, path: str, kind: Kind = "source") -> bool:
        if path in self._translations:
            return kind == "catalog"
        return kind_of(path.removeprefix(self._root)) == kind

    def _give_up(self, path: str, why: str) -> None:
        if all(each.file != path for each in self._trace.untraced):
            self._trace.untraced.append(Untraced(path, why))

    def _give_up_on_other_files(self) -> None:
        moved = self._before.keys() ^ self._after.keys()
        listed = {posixpath.basename(p) for p in moved if p.endswith(".swift")}
        for path in self._paths:
            before, after = self._before.get(path, b""), self._after.get(path, b"")
            is_listing = path.endswith(".pbxproj") and only_lists(before, after, listed)
            if self._is(path, "other") and not is_listing:
                self._give_up(path, f"is {describe(path)}")

    def _unchanged_sources(self) -> Iterator[tuple[str, Declaration]]:
        for path in self._tree:
            is_foreign = path.endswith(OBJECTIVE_C) and not self._is(path, "apart")
            is_read = self._is(path) or (is_foreign and not is_vendored(path))
            if is_read and path not in self._paths:
                yield from ((path, each) for each in self._outlines.get(path, self._tree[path]))
        self._outlines.save()

    def _catalogs(self, files: Mapping[str, bytes | None]) -> list[Entries]:
        """In the base language, which is taken to be English where there is any."""
        languages = {
            path: (_LANGUAGE.findall(path) or ["en"])[-1]
            for path in files
            if self._is(path, "catalog")
        }
        has_english = any(
            "en" in _LANGUAGE.findall(path) for path in self._tree if self._is(path, "catalog")
        )
        return [
            read_catalog(path, files[path] or self._tree[path], "en") or {}
            for path, language in languages.items()
            if language == "en" or not has_english
        ]

    def _changed_keys(self) -> list[tuple[str, str, bool]]:
        """Each with its file, and whether it is new."""
        found = []
        for change in self._changes:
            old_path, path = change.old_path or change.path, change.path
            if not (self._is(path, "catalog") or self._is(old_path, "catalog")):
                continue
            old, new = read_catalog(old_path, change.before), read_catalog(path, change.after)
            if old is None or new is None:
                self._give_up(path, "is a string catalog that cannot be read")
                continue
            # Its name is its table's, and its folder may be its language's.
            is_same = old_path.split("/")[-2:] == path.split("/")[-2:]
            differing = (k for k in {**old, **new} if not is_same or old.get(k) != new.get(k))
            found += [(path, key, key not in old) for key in differing]
        return found

    def _with_presenters(self, app: AppMap, keys: list[Key]) -> dict[Key, str]:
        """SwiftUI makes a tab or a link's destination before it is opened."""
        subjects = {key: app.name(key) for key in keys if key in app.nodes}
        for owner, name in keys:
            for door in app.doors.get((owner, ""), ()) if name == "init" else ():
                subjects.setdefault(door.source, f"{owner}.init")
        return subjects

    def _follow_strings(
        self,
        app: AppMap,
        literals: "_Literals",
        keys: list[tuple[str, str, bool]],
        notes: list[str],
    ) -> None:
        subjects: dict[str, dict[Key, str]] = defaultdict(dict)
        for path, key, is_new in keys:
            users = literals.users(key)
            subjects[path] |= dict.fromkeys(users, f'the string "{shorten(key)}"')
            if not (users or is_new):
                self._give_up(path, f'changes "{shorten(key)}", which no source names')
        for path in notes:
            name = posixpath.basename(path)
            users = literals.exact(name) + literals.exact(posixpath.splitext(name)[0])
            subjects[path] |= dict.fromkeys(users, name)
        for path, found in subjects.items():
            self._follow(app, path, found)

    def _follow(self, app: AppMap, path: str, subjects: dict[Key, str]) -> None:
        reach = app.reach(subjects)
        for screen, origin in reach.screens.items():
            is_own = origin[0] == screen[0] and subjects[origin] == app.name(origin)
            cause = Cause(path, "" if is_own else subjects[origin])
            self._trace.screens.setdefault(screen, []).append(cause)
        if why := _why_untraced(app, path, reach, subjects):
            self._give_up(path, why)


class _Literals:
    """The declarations that may look up a key."""

    def __init__(self, declared: list[tuple[str, Declaration]]) -> None:
        self._by_text: dict[str, list[Key]] = defaultdict(list)
        self._by_symbol: dict[str, list[Key]] = defaultdict(list)
        self._in_scripts: dict[str, list[Key]] = defaultdict(list)
        for file, each in declared:
            for phrase in each.phrases:
                self._by_text[catalogs.with_holes(phrase.text)].append(_key(each))
                if each.owner == file:
                    self._in_scripts[catalogs.literal_key(phrase.text)].append(_key(each))
            for use in each.uses:
                if use.on in (ANY_TYPE, "LocalizedStringResource"):
                    self._by_symbol[use.name.lower()].append(_key(each))
        self._templates = [
            (text, users)
            for index in (self._by_text, self._in_scripts)
            for text, users in index.items()
            if catalogs.is_template(text)
        ]

    def exact(self, text: str) -> list[Key]:
        return self._by_text.get(text, [])

    def users(self, key: str) -> list[Key]:
        found = [*self.exact(catalogs.with_holes(key))]
        found += (k for text in catalogs.spellings(key) for k in self._in_scripts.get(text, ()))
        # `.small` is far likelier an enum's case than the symbol of a key that is written out.
        found = found or [*self._by_symbol.get(catalogs.symbol(key), ())]
        return found + [
            k for text, keys in self._templates if catalogs.fills(text, key) for k in keys
        ]


def _key(declaration: Declaration) -> Key:
    return declaration.owner, declaration.name


def _bygone(declaration: Declaration) -> Declaration:
    """It still tells recordings of the old app apart, but nothing in it is surely shown now."""
    return declaration._replace(
        uses=tuple(use._replace(sure=False) for use in declaration.uses),
        phrases=tuple(phrase._replace(sure=False) for phrase in declaration.phrases),
    )


def _shown(declared: list[tuple[str, Declaration]], texts: Texts) -> set[str]:
    literals = {p.text for _, each in declared for p in each.phrases if p.role != "key"}
    return {text for literal in literals for text in texts.of(literal)}


def _changed_declarations(old: dict[str, Outline], new: dict[str, Outline]) -> dict[str, list[Key]]:
    """By file. One that only moved to another file has not changed."""
    versions: dict[Key, tuple[list[tuple[str, str]], ...]] = defaultdict(lambda: ([], []))
    for side, outlines in enumerate((old, new)):
        for path, found in outlines.items():
            for each in found:
                versions[_key(each)][side].append((each.digest, path))
    changed: dict[str, list[Key]] = defaultdict(list)
    for key, (was, now) in versions.items():
        if key[0] != IMPORT and sorted(d for d, _ in was) != sorted(d for d, _ in now):
            edited = [path for digest, path in now if (digest, path) not in was]
            for path in dict.fromkeys(edited or [path for _, path in was]):
                changed[path].append(key)
    for path in old.keys() & new.keys():
        # Another module in place of one may give the same names another meaning.
        was_imported, imported = (
            {d for d in side[path] if d.owner == IMPORT} for side in (old, new)
        )
        if was_imported - imported and imported - was_imported:
            changed[path] += map(_key, new[path])
    return changed


def _why_untraced(app: AppMap, path: str, reach: Reach, subjects: dict[Key, str]) -> str:
    for key, origin in reach.unparsed.items():
        if key == origin and path in app.nodes[key].files:
            return "has code that could not be parsed"
        return f"changes {subjects[origin]}, which unparsed code in {app.nodes[key].files[0]} uses"
    for key, origin in reach.entries.items():
        if path in app.nodes[key].files:
            return "changes code that runs at launch"
        return f"changes {subjects[origin]}, which {app.name(key)} may run on any screen"
    for key, origin in reach.strays.items():
        return f"changes {subjects[origin]}, and nothing shows where {app.name(key)} is used"
    return ""
