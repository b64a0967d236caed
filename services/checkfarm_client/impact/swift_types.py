"""The types that Swift code writes out. Nothing is inferred."""

from tree_sitter import Node

from checkfarm_client.impact.syntax import text_of

_COLLECTIONS = {"array_type": "Array", "dictionary_type": "Dictionary"}


def name_of_type(node: Node | None) -> str:
    """Of a plain or optional type, without its generic arguments."""
    while node and node.type in ("optional_type", "existential_type", "opaque_type"):
        node = node.named_children[0]
    if node is None or node.type != "user_type":
        return _COLLECTIONS.get(node.type, "") if node else ""
    return ".".join(text_of(c) for c in node.named_children if c.type == "type_identifier")


def type_of(variable: Node) -> str:
    """As it is annotated, made, or asked of the environment."""
    if sum(child.type == "pattern" for child in variable.children) != 1:
        return ""
    for child in variable.children:
        if child.type == "type_annotation":
            return name_of_type(child.named_children[-1] if child.named_children else None)
    if value := variable.child_by_field_name("value"):
        words = text_of(value.children[0] if value.type == "call_expression" else value)
        words = words.removesuffix(".shared")
        is_type = all(word[:1].isupper() and word.isidentifier() for word in words.split("."))
        return words if is_type else ""
    asked = text_of(variable).partition("@Environment(")[2].partition(")")[0]
    return asked.removesuffix(".self") if asked.endswith(".self") else ""
