"""Reads one Swift declaration for the names and strings in it, and where SwiftUI shows them."""

from typing import NamedTuple

from tree_sitter import Node

from checkfarm_client.impact.outlines import ANY_TYPE, ANY_VALUE, HOLE, Phrase, Place, Role, Use
from checkfarm_client.impact.swift_expressions import (
    STRINGS,
    call_parts,
    closure_parameters,
    first_text,
    last_name,
    receiver,
    tail,
)
from checkfarm_client.impact.swift_types import name_of_type, type_of
from checkfarm_client.impact.syntax import COMMENTS, code_children, text_of, unescape

_CALLS = frozenset({"call_expression", "constructor_expression"})
_BRANCHES = frozenset({"if_statement", "switch_statement", "switch_entry"})
_SHELLS = frozenset(
    {"function_body", "computed_property", "lambda_literal", "control_transfer_statement"}
)
_BINDERS = frozenset({"pattern", "parameter", "lambda_parameter", "capture_list_item"})
_SKIPPED = COMMENTS | {"value_argument_label", "directive"}

# Calls, by what becomes of the views in their closures.
_PLACES: dict[str, Place] = {
    **dict.fromkeys(("sheet", "fullScreenCover", "popover", "navigationDestination"), "opens"),
    **dict.fromkeys(("NavigationLink", "inspector"), "opens"),
    **dict.fromkeys(("TabView", "Tab"), "tab"),
    **dict.fromkeys(("WindowGroup", "UIHostingController"), "root"),
}
_WRAPPERS = frozenset({"Group", "NavigationStack", "NavigationView", "ZStack", "AnyView"})
_LAYOUTS = frozenset(
    {"VStack", "HStack", "LazyVStack", "Form", "List", "Section", "ScrollView", "Grid", "GridRow"}
    | {"ToolbarItem", "ToolbarItemGroup", "toolbar", "safeAreaInset", "GeometryReader"}
)
_LABELLED = frozenset({"Text", "Label", "Button", "Toggle", "Link", "NavigationLink"})
_HIDING = frozenset(
    {"hidden", "opacity", "redacted", "accessibilityHidden", "accessibilityLabel"}
    | {"accessibilityElement", "accessibilityRepresentation"}
)
_ROLES: dict[str, Role] = {
    "navigationTitle": "title",
    "navigationBarTitle": "title",
    "accessibilityIdentifier": "id",
}
_ASSIGNED: dict[str, Role] = {
    "title": "title",
    "navigationItem.title": "title",
    "accessibilityIdentifier": "id",
}


class Spot(NamedTuple):
    """Where a piece of code stands."""

    place: Place = "part"
    sure: bool = False
    label: str = ""
    role: Role = "text"
    # Within another screen that is written in place.
    away: bool = False

    @property
    def aside(self) -> "Spot":
        """For an argument or a condition, which is not itself shown."""
        if self.sure or self.place != "part":
            return Spot(role=self.role, away=self.away)
        return self


class CodeReader:
    def __init__(self) -> None:
        # The label of the button that sets each `$flag`.
        self.taps: dict[str, str] = {}
        self._uses: dict[Use, None] = {}
        self._phrases: list[Phrase] = []
        # Each local's type, or nothing where that is not written, or is not always the same.
        self._locals: dict[str, str] = {}
        # The parameter of the closure being read, when that goes through an enum's cases.
        self._cases: dict[str, str] = {}

    @property
    def uses(self) -> tuple[Use, ...]:
        return tuple(dict.fromkeys(map(self._through_locals, self._uses)))

    def _through_locals(self, use: Use) -> Use:
        """A local may hide a property of another type."""
        first, dot, rest = use.on.partition(".")
        if (type_name := self._locals.get(first)) is None:
            return use
        return use._replace(on=f"={tail(type_name)}{dot}{rest}" if type_name else ANY_VALUE)

    def _bind(self, name: Node, binder: Node) -> None:
        type_name = ""
        if binder.type == "parameter":
            type_name = name_of_type(binder.named_children[-1])
        elif binder.type == "pattern" and binder.parent:
            is_variable = binder.parent.type == "property_declaration"
            type_name = type_of(binder.parent) if is_variable else ""
        local = text_of(name).strip("`$")
        if binder.type != "lambda_parameter":
            self._cases.pop(local, None)
        self._locals[local] = type_name if self._locals.get(local, type_name) == type_name else ""

    @property
    def phrases(self) -> tuple[Phrase, ...]:
        return tuple(dict.fromkeys(self._phrases))

    def read_declaration(self, node: Node, builds: bool) -> None:
        named = None if node.is_error else node.child_by_field_name("name")
        for child in node.named_children:
            if child != named:
                self.read(child, Spot("whole", True) if builds else Spot())

    def read(self, node: Node, spot: Spot) -> None:
        kind = node.type
        if kind == "simple_identifier":
            self._use(text_of(node), "", spot)
        elif kind in _CALLS:
            self._call(node, spot)
        elif kind == "navigation_expression":
            self._member(node, spot, spot)
        elif kind == "user_type":
            self._type(node, spot.aside)
        elif kind in STRINGS:
            self._string(node, spot.aside)
        elif kind == "statements":
            self._statements(node, spot)
        elif kind == "prefix_expression" and node.children[0].type == ".":
            self._implied(node.children[-1], spot.aside)
        elif kind == "lambda_literal":
            self._closure(node, spot)
        elif kind == "assignment":
            self._assignment(node, spot.aside)
        elif kind not in _SKIPPED:
            self._other(node, kind, spot)

    def _other(self, node: Node, kind: str, spot: Spot) -> None:
        inner = spot if kind in _SHELLS else spot.aside
        binds = kind in _BINDERS
        for child in node.named_children:
            if binds and child.type == "simple_identifier":
                self._bind(child, node)
                if kind != "pattern" and kind != "capture_list_item":
                    continue
            if kind in _BRANCHES and (child.type == "statements" or child.type in _BRANCHES):
                self.read(child, spot._replace(sure=False))
            else:
                self.read(child, inner)
            if kind.endswith("_statement"):
                binds = child.type == "value_binding_pattern"

    def _closure(self, node: Node, spot: Spot) -> None:
        outer, (parameters, enum) = self._cases, closure_parameters(node)
        self._cases = {name: each for name, each in outer.items() if name not in ("0", *parameters)}
        if enum and len(parameters) <= 1:
            self._cases[parameters[0] if parameters else "0"] = enum
        self._other(node, node.type, spot)
        self._cases = outer

    def _on(self, target: Node) -> str:
        first, dot, rest = (on := receiver(target)).partition(".")
        return f"={self._cases[first]}{dot}{rest}" if first in self._cases else on

    def _use(self, name: str, on: str, spot: Spot, labels: str = "") -> None:
        name = name.strip("`$")
        for each in (name, name[1:]) if name.startswith("_") else (name,):
            self._uses[Use(each, on, spot.place, spot.sure, spot.label, labels=labels)] = None

    def _type(self, node: Node, spot: Spot) -> None:
        names = [text_of(c) for c in node.named_children if c.type == "type_identifier"]
        if names:
            self._use(names[-1], "".join(names[-2:-1]), spot)
        for child in node.named_children:
            if child.type != "type_identifier":
                self.read(child, spot.aside)

    def _implied(self, node: Node, spot: Spot) -> None:
        """`.name`, of whichever type is expected."""
        if node.type == "simple_identifier":
            self._use(text_of(node), ANY_TYPE, spot)
            return
        first = node
        while first.child_count:
            first = first.children[0]
        self._use(text_of(first), ANY_TYPE, spot)
        self.read(node, spot)

    def _member(self, node: Node, spot: Spot, of_target: Spot, labels: str = "") -> None:
        target, name = node.children[0], last_name(node)
        on = self._on(target)
        self._use(name, on, spot.aside if target.type in _CALLS else spot, labels)
        # A type that only holds the name is not thereby made or shown.
        if not (target.type == "simple_identifier" and on[:1].isupper()):
            self.read(target, of_target)
        for between in node.named_children[1:-1]:
            self.read(between, spot.aside)

    def _statements(self, node: Node, spot: Spot) -> None:
        children = code_children(node)
        shown = [c for c in children if c.type not in ("property_declaration", "directive")]
        if len(shown) > 1 and spot.place != "tab":
            spot = spot._replace(place="part", label="")
        for child in children:
            self.read(child, spot)

    def _assignment(self, node: Node, spot: Spot) -> None:
        target, value = node.named_children[0], node.named_children[-1]
        written = text_of(target).removeprefix("self.")
        role = _ASSIGNED.get(written) or ("id" if _ASSIGNED.get(tail(written)) == "id" else None)
        self.read(target, spot)
        self.read(value, spot._replace(role=role) if role else spot)

    def _string(self, node: Node, spot: Spot) -> None:
        pieces = []
        for child in node.named_children:
            if child.type == "str_escaped_char":
                pieces.append(unescape(text_of(child)))
            elif "interpolat" in child.type:
                pieces.append(HOLE)
                self.read(child, Spot(away=spot.away))
            else:
                text = text_of(child)
                pieces.append(text.strip("#").strip('"') if "raw" in child.type else text)
        if text := "".join(pieces):
            role = "page" if spot.role == "title" and spot.away else spot.role
            self._phrases.append(Phrase(text, role, spot.sure and HOLE not in text))

    def _call(self, node: Node, spot: Spot) -> None:
        callee, suffix = node.children[0], node.children[-1]
        arguments, closures = call_parts(suffix)
        name = last_name(callee)
        if callee.type == "navigation_expression":
            labels = " ".join(key for key, _ in arguments if key)
            self._member(callee, spot, self._modified(name, closures, spot), labels)
        elif callee.type == "user_type":
            self._type(callee, spot)
        else:
            self.read(callee, spot)
        if not name and callee.type in _CALLS:
            # The grammar may give a trailing closure a call of its own.
            name = last_name(callee.children[0])
        for between in node.children[1:-1]:
            self.read(between, spot.aside)
        if suffix.has_error:
            self._other(suffix, suffix.type, spot.aside)
            return
        label = self._label(name, arguments, closures)
        inner = self._content(name, label, bool(arguments), spot)
        has_target = any(key in ("destination", "value") for key, _ in arguments)
        for key, value in arguments:
            if key in ("destination", "rootView", "content") or name == "AnyView":
                self.read(value, inner)
            else:
                self._argument(name, key, value, spot)
        for key, closure in closures:
            if key == "label" or (name == "NavigationLink" and has_target):
                self.read(closure, spot.aside._replace(sure=spot.sure and name in _LABELLED))
            else:
                self.read(closure, spot.aside if key not in ("", "content") else inner)

    def _argument(self, call: str, key: str, value: Node, spot: Spot) -> None:
        role = None if key else _ROLES.get(call)
        aside = spot.aside._replace(role=role) if role else spot.aside
        if key in ("", "verbatim") and (role or call in _LABELLED or call.endswith("Button")):
            if value.type in STRINGS:
                self._string(value, aside._replace(sure=spot.sure))
                return
            role = "page" if role == "title" and spot.away else role or "text"
            if name := last_name(value):
                on = self._on(value.children[0]) if value.child_count else ""
                self._uses[Use(name, on, sure=spot.sure, role=role)] = None
            elif role in ("title", "page"):
                self._phrases.append(Phrase(HOLE, role))
        if key in ("systemImage", "systemName", "comment", "forKey"):
            aside = aside._replace(role="key")
        self.read(value, aside)

    def _modified(self, modifier: str, closures: list[tuple[str, Node]], spot: Spot) -> Spot:
        if modifier == "tabItem" and closures:
            return spot._replace(place="tab", sure=False, label=first_text(closures[0][1]))
        return spot._replace(sure=False) if modifier in _HIDING else spot

    def _label(
        self, name: str, arguments: list[tuple[str, Node]], closures: list[tuple[str, Node]]
    ) -> str:
        """What is tapped to open this call's content, or the `$flag` that shows it."""
        if name not in _PLACES and name != "Button":
            return ""
        given = dict(arguments)
        if flag := given.get("isPresented"):
            return text_of(flag)
        labels = [given.get(""), dict(closures).get("label")]
        if closures and given.keys() & {"destination", "action"}:
            labels.append(closures[0][1])
        label = next((first_text(node) for node in labels if node), "")
        if name == "Button" and (action := given.get("action") or dict(closures).get("")):
            done = "".join(text_of(action).split()).strip("{}")
            flag_name = done.removesuffix("=true").removesuffix(".toggle()")
            if label and flag_name != done:
                self.taps[f"${flag_name}"] = label
        return label

    def _content(self, name: str, label: str, has_arguments: bool, spot: Spot) -> Spot:
        if place := _PLACES.get(name):
            return Spot(place, label=label, away=True)
        if name in _WRAPPERS:
            return spot
        if name in _LAYOUTS:
            return Spot(sure=spot.sure and not (name == "List" and has_arguments), away=spot.away)
        # An app's own wrapper around a sheet or a tab.
        is_wrapper = spot.place in ("opens", "tab") or "Navigation" in name
        if is_wrapper and name[:1].isupper() and name != "ForEach":
            return spot
        return spot.aside
