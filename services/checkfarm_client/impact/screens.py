"""Which of an app's views are screens, what leads to each, and what each can show.

A change climbs from a declaration to whatever uses it. It does not climb through a **door**: a
link by which a screen is opened, or fills a tab or a window.
"""

import posixpath
import re
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from checkfarm_client.impact.catalogs import Texts
from checkfarm_client.impact.files import SCRIPTS
from checkfarm_client.impact.linking import link
from checkfarm_client.impact.outlines import (
    HOLE,
    SUPERTYPE,
    Declaration,
    Key,
    Node,
    Phrase,
    Place,
    Use,
)

# A screen's words are looked for this many links into code that builds no views.
_FURTHEST_WORDS = 2
_ROUTE = re.compile(r"(?:^|/)app/(?:.+/)?([^/]+)\.[jt]sx?$")


@dataclass(frozen=True)
class Door:
    source: Key
    place: Place
    label: str = ""
    title: str = ""


@dataclass
class Reach:
    """Where a climb ended. Each place is given with the declaration that the climb started at."""

    screens: dict[Key, Key] = field(default_factory=dict)
    entries: dict[Key, Key] = field(default_factory=dict)
    # Nothing in the app names these, but the system may run them.
    strays: dict[Key, Key] = field(default_factory=dict)
    unparsed: dict[Key, Key] = field(default_factory=dict)

    @property
    def is_anywhere(self) -> bool:
        return bool(self.entries or self.strays or self.unparsed)


class AppMap:
    def __init__(
        self, declared: Sequence[tuple[str, Declaration]], texts: Texts, packages: Collection[str]
    ) -> None:
        self.nodes, self._types = link(declared, packages)
        self.texts = texts
        self.doors: dict[Key, list[Door]] = defaultdict(list)
        self._door_links: set[tuple[Key, Key, Use]] = set()
        self._reaches: dict[Key, Reach] = {}
        types, keys = self._types, [(owner, "") for owner in self._types.own]
        self._controllers = {
            key for key in keys if "screen" in self.nodes[key].traits or types.is_controller(key[0])
        }
        self._views = self._controllers | {key for key in keys if types.is_view(key[0])}
        self._titled = {
            (owner, "")
            for (owner, _), node in self.nodes.items()
            if (owner, "") in self._views and any(p.role == "title" for p in self._phrases(node))
        }
        self._find_routes()
        self._find_doors()
        concrete = (key for key in self._controllers if not types.is_inherited(key[0]))
        self.screens = sorted({*self.doors, *self._titled, *concrete})
        self._is_screen = set(self.screens)
        self._users: dict[Key, list[Key]] = defaultdict(list)
        for source in self.nodes:
            for target, _ in self._parts(source):
                self._users[target].append(source)

    def name(self, key: Key) -> str:
        owner, name = key
        if owner in self.nodes[key].files:
            if name == "default":
                name = next((target[1] for target, use in self.nodes[key].links if use.sure), "")
            return name if name.isidentifier() and name != "default" else owner
        return ".".join(filter(None, key))

    def reach(self, changed: Iterable[Key]) -> Reach:
        found = Reach()
        origins = {key: key for key in changed}
        pending = deque(origins)
        while pending:
            key = pending.popleft()
            origin, traits = origins[key], self.nodes[key].traits
            if key in self._is_screen:
                found.screens[key] = origin
            elif "entry" in traits:
                found.entries[key] = origin
            elif key not in self._users and self._may_be_called(key):
                found.strays[key] = origin
            if "lost" in traits or ("unparsed" in traits and key == origin):
                found.unparsed[key] = origin
            for user in self._users.get(key, ()):
                if user not in origins:
                    origins[user] = origin
                    pending.append(user)
        if not (found.screens or found.entries):
            # They may name only each other.
            found.strays |= {key: origins[key] for key in origins if self._may_be_called(key)}
        return found

    def behind(self, door: Door) -> Reach:
        """The screens that have this door."""
        if door.source not in self._reaches:
            self._reaches[door.source] = self.reach([door.source])
        return self._reaches[door.source]

    @cached_property
    def containers(self) -> set[Key]:
        """Screens that only frame others, as a tab bar does."""
        held = (door for doors in self.doors.values() for door in doors if door.place != "opens")
        return {key for door in held for key in self.behind(door).screens} - self._titled

    def phrases(self, screen: Key) -> Iterator[Phrase]:
        """All that it can show, as literals. Only its own are titles."""
        yield from (
            Phrase(door.title, "title") for door in self.doors.get(screen, ()) if door.title
        )
        distances, pending = {screen: 0}, deque([screen])
        while pending:
            key = pending.popleft()
            for phrase in self._phrases(self.nodes[key]):
                is_borrowed = phrase.role == "title" and key[0] != screen[0]
                yield phrase._replace(role="page") if is_borrowed else phrase
            for target, use in self._parts(key):
                # A model's `init` may name any data, wherever that is shown.
                if use.vague or not (use.name or use.sure or key in self._views):
                    continue
                is_near = target[0] == screen[0] or target in self._views
                is_near = is_near or "ViewModifier" in self._types.ancestors(target[0])
                is_near = is_near or (not distances[key] and "builds" in self.nodes[target].traits)
                distance = 0 if is_near else distances[key] + 1
                if distance < distances.get(target, _FURTHEST_WORDS + 1):
                    distances[target] = distance
                    pending.append(target)

    def sure_phrases(self, screen: Key) -> list[Phrase]:
        """What it shows in every state, as literals, roughly from the top."""
        found, seen, pending = [], {screen}, [screen]
        while pending:
            key = pending.pop()
            found += [p for p in self._phrases(self.nodes[key]) if p.sure]
            parts = [k for k, use in self._parts(key) if use.sure and self._shows(k, use)]
            pending += [k for k in dict.fromkeys(reversed(parts)) if k not in seen]
            seen.update(parts)
        return found

    def _shows(self, key: Key, use: Use) -> bool:
        is_view = key in self._views or "builds" in self.nodes[key].traits or key[1] == "default"
        return is_view and use.role is None and not use.vague

    def _phrases(self, node: Node) -> Iterator[Phrase]:
        """With those of the constants that it gives as a title, an id or a label."""
        yield from node.phrases
        for key, use in node.links:
            if use.role:
                texts = list(dict.fromkeys(p.text for p in self.nodes[key].phrases))
                is_constant = not (self.nodes[key].links or use.vague)
                if texts and is_constant and len(texts) <= 2:
                    # A second is what it was before the change.
                    yield Phrase(texts[0], use.role, use.sure)
                    yield from (Phrase(text, use.role) for text in texts[1:])
                elif use.role in ("title", "page"):
                    yield Phrase(HOLE, use.role)

    def _parts(self, source: Key) -> Iterator[tuple[Key, Use]]:
        for target, use in self.nodes[source].links:
            if target not in self.doors or (source, target, use) not in self._door_links:
                yield target, use

    def _may_be_called(self, key: Key) -> bool:
        owner, name = key
        if not owner.lower().endswith(SCRIPTS):
            return not name and self._types.answers_the_system(owner)
        # An alias that was not understood may import it.
        is_called = name == "default" or "implicit" in self.nodes[key].traits
        return is_called or owner not in self._imported

    @cached_property
    def _imported(self) -> set[str]:
        return {key[0] for key, users in self._users.items() for by in users if by[0] != key[0]} | {
            key[0] for key in self.doors
        }

    def _find_routes(self) -> None:
        """Expo Router makes a screen of each file under `app/`, and Expo an entry of `App`."""
        defaults = [key for key in self.nodes if key[1] == "default"]
        routes = {key: match[1] for key in defaults if (match := _ROUTE.search(key[0]))}
        layouts = [key for key, name in routes.items() if name == "_layout"]
        for key in defaults:
            if key in layouts or posixpath.basename(key[0]).startswith("App."):
                self.nodes[key].traits.add("entry")
            elif key in routes and layouts:
                self.doors[key].append(Door(layouts[0], "opens"))

    def _find_doors(self) -> None:
        # Links by which something fills a screen, followed through helpers to the view itself.
        pending: list[tuple[Key, Key, Use, Door]] = []
        parts: set[Key] = set()
        for source, node in self.nodes.items():
            for target, use in node.links:
                place = use.place
                if place not in ("part", "whole"):
                    pending.append((source, target, use, Door(source, place, use.label, use.title)))
                elif target in self._controllers and use.on != SUPERTYPE and source[0] != target[0]:
                    pending.append((source, target, use, Door(source, self._held(source))))
                elif place == "part" and source[0] != target[0]:
                    parts.add(target)
        # A view that is a part anywhere is no screen for filling another.
        parts -= self._titled | self._controllers
        opened: set[tuple[Key, Place]] = set()
        for source, target, use, door in pending:
            if target in self._views or use.title:
                if door.place == "whole" and target in parts:
                    continue
                self._door_links.add((source, target, use))
                self.doors[target].append(Door(source, door.place, door.label, door.title))
                door = Door(target, "whole")
            elif "builds" not in self.nodes[target].traits:
                continue
            if target not in self._titled and (target, door.place) not in opened:
                opened.add((target, door.place))
                links = self.nodes[target].links
                pending += ((target, key, use, door) for key, use in links if use.place == "whole")
        self.doors = {screen: list(dict.fromkeys(doors)) for screen, doors in self.doors.items()}

    def _held(self, source: Key) -> Place:
        """UIKit does not show in its syntax whether a controller is pushed or is made a child."""
        is_framing = any(
            name in ("UITabBarController", "UINavigationController", "UISplitViewController")
            for name in self._types.ancestors(source[0])
        )
        return "tab" if is_framing else "opens" if "opens" in self.nodes[source].traits else "whole"
