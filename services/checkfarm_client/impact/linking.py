"""Joins the outlines into one graph, in which a declaration links to each that it may use."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from checkfarm_client.impact.files import SCRIPTS
from checkfarm_client.impact.outlines import IMPORT, Declaration, Key, Node, Use
from checkfarm_client.impact.script_names import ScriptNames
from checkfarm_client.impact.swift_hierarchy import Hierarchy
from checkfarm_client.impact.swift_names import SwiftNames

# The compiler writes code for these that touches every stored property.
_SYNTHESIZED = frozenset({"Codable", "Decodable", "Encodable", "Equatable", "Hashable"})
_LAUNCHED = frozenset({"App", "UIApplicationDelegate", "UIWindowSceneDelegate", "UISceneDelegate"})
_IMPLIED = Use("")
_BODY = Use("", place="whole", sure=True)


def link(
    declared: Sequence[tuple[str, Declaration]], packages: Collection[str]
) -> tuple[dict[Key, Node], Hierarchy]:
    """Each declaration comes with its file. `packages` are the paths of Swift's manifests."""
    nodes: dict[Key, Node] = defaultdict(Node)
    listed = [(file, each) for file, each in declared if each.owner != IMPORT]
    for file, each in listed:
        node = nodes[each.owner, each.name]
        node.files += [] if file in node.files else [file]
        node.traits.update(each.traits)
        node.phrases += each.phrases
        node.type_names.add(each.type_name)
        node.labels.update(each.labels.split())
        node.is_shared |= "private" not in each.traits
        node.is_own |= "extension" not in each.traits
    scripts = {file for file in {file for file, _ in listed} if file.lower().endswith(SCRIPTS)}
    types = Hierarchy(nodes, [each for file, each in listed if file not in scripts])
    imports = [(file, each.name) for file, each in declared if each.owner == IMPORT]
    swift, modules = SwiftNames(nodes, types, imports, packages), ScriptNames(nodes, scripts)
    for file, each in listed:
        source, is_script = (each.owner, each.name), file in scripts
        links = nodes[source].links
        for use in each.uses:
            found = (
                modules.meanings(file, use) if is_script else swift.meanings(file, each.owner, use)
            )
            if keys := list(found):
                is_vague = len(keys) > 1 or not nodes[keys[0]].files
                linked = use._replace(vague=True) if is_vague else use
                links += [(key, linked) for key in keys if key != source]
    for owner, name in types.keys:
        if name and owner:
            _link_member(nodes, types, owner, name)
        elif owner:
            _link_type(nodes, types, owner)
    return dict(nodes), types


def _link_type(nodes: dict[Key, Node], types: Hierarchy, owner: str) -> None:
    node = nodes[owner, ""]
    if types.is_another_process(owner):
        node.traits.discard("entry")
    elif types.ancestors(owner) & _LAUNCHED or owner not in types.own:
        node.traits.add("entry")
    if (coding := (f"{owner}.CodingKeys", "")) in types.keys:
        node.links.append((coding, _IMPLIED))


def _link_member(nodes: dict[Key, Node], types: Hierarchy, owner: str, name: str) -> None:
    """Some members run with nothing naming them."""
    key, ancestors = (owner, name), types.ancestors(owner)
    node = nodes[key]
    if (
        "implicit" in node.traits
        or ("stored" in node.traits and ancestors & _SYNTHESIZED)
        or (node.is_shared and types.answers_the_system(owner))
    ):
        if owner in types.own or name == "init":
            use = _BODY if name == "body" or "builds" in node.traits else _IMPLIED
            nodes[owner, ""].links.append((key, use))
        else:
            # It changes how one of the system's types behaves, wherever that is used.
            node.traits.add("entry")
