"""An app's Swift types, and what each inherits from the others and from the system."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from checkfarm_client.impact.outlines import SUPERTYPE, Declaration, Key, Node

_VIEWS = frozenset({"View", "UIViewRepresentable", "UIViewControllerRepresentable"})
# These call only the members that `swift.py` marks as implicit. Any other may call any.
_PLAIN = frozenset(
    {"Codable", "Decodable", "Encodable", "Equatable", "Hashable", "Comparable", "Identifiable"}
    | {"View", "ViewModifier", "App", "Scene", "ToolbarContent", "ObservableObject", "Observable"}
    | {"Sendable", "AnyObject", "CaseIterable", "Error", "CustomStringConvertible", "CodingKey"}
    | {"String", "Int", "Double", "RawRepresentable"}
)
_OTHER_PROCESSES = frozenset(
    {"Widget", "WidgetBundle", "XCTestCase", "UNNotificationServiceExtension"}
)


class Hierarchy:
    def __init__(self, nodes: Mapping[Key, Node], declared: Sequence[Declaration]) -> None:
        self.keys = dict.fromkeys((each.owner, each.name) for each in declared)
        self.own = {owner for owner, name in self.keys if not name and nodes[owner, ""].is_own}
        self.named: dict[str, list[str]] = defaultdict(list)
        self._supers: dict[str, set[str]] = defaultdict(set)
        self._ancestors: dict[str, frozenset[str]] = {}
        self._families: dict[str, frozenset[str]] = {}
        for owner in dict.fromkeys(owner for owner, _ in self.keys if owner):
            self.named[owner.rpartition(".")[2]].append(owner)
        for each in declared:
            for use in each.uses if not each.name else ():
                if use.on == SUPERTYPE:
                    outer = each.owner.rpartition(".")[0]
                    self._supers[each.owner].update(self.find(outer, use.name) or [use.name])
        self._heirs: dict[str, list[str]] = defaultdict(list)
        for owner in self._supers:
            for ancestor in self.ancestors(owner):
                self._heirs[ancestor].append(owner)

    def find(self, scope: str, name: str) -> list[str]:
        """The nearest type of that name, or else every one."""
        candidates = self.named.get(name.rpartition(".")[2], [])
        while len(candidates) > 1:
            if (nearest := f"{scope}.{name}".lstrip(".")) in self.own:
                return [nearest]
            if not scope:
                break
            scope = scope.rpartition(".")[0]
        return candidates

    def ancestors(self, owner: str) -> frozenset[str]:
        """What it inherits from or conforms to, the system's types included."""
        if owner not in self._ancestors:
            found = list(self._supers.get(owner, ()))
            for each in found:
                found += self._supers.get(each, set()) - set(found)
            self._ancestors[owner] = frozenset(found)
        return self._ancestors[owner]

    def family(self, owner: str) -> frozenset[str]:
        """The types whose members a value of this one may run, as it may be of an heir."""
        if owner not in self._families:
            below = [owner, *(self._heirs.get(owner, ()) if owner in self.own else ())]
            self._families[owner] = frozenset(below).union(*map(self.ancestors, below))
        return self._families[owner]

    def is_inherited(self, owner: str) -> bool:
        return owner in self._heirs

    def is_view(self, owner: str) -> bool:
        return not self.ancestors(owner).isdisjoint(_VIEWS)

    def is_controller(self, owner: str) -> bool:
        names = self.ancestors(owner)
        return any(name.endswith("Controller") and name.startswith("UI") for name in names)

    def is_another_process(self, owner: str) -> bool:
        return not self.ancestors(owner).isdisjoint(_OTHER_PROCESSES)

    def answers_the_system(self, owner: str) -> bool:
        """Whether the system may make it, or call members that nothing in the app names."""
        foreign = any(each not in self.own for each in self.ancestors(owner) - _PLAIN)
        return foreign and not self.is_another_process(owner)
