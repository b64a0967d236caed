"""Takes Swift's expressions apart."""

import re

from tree_sitter import Node

from checkfarm_client.impact.outlines import ANY_TYPE, ANY_VALUE
from checkfarm_client.impact.syntax import code_children, text_of

STRINGS = frozenset({"line_string_literal", "multi_line_string_literal", "raw_string_literal"})

_OVER_CASES = re.compile(
    r"(?<![\w.])([A-Z]\w*)\.allCases\.(?:map|compactMap|filter|forEach)$"
    r"|^(?:ForEach|List)\(([A-Z]\w*)\.allCases(?:, id: [\\.\w]+)?\)$"
)


def call_parts(suffix: Node) -> tuple[list[tuple[str, Node]], list[tuple[str, Node]]]:
    """A call's arguments and trailing closures, each with its label."""
    arguments, closures, key = [], [], ""
    for child in suffix.named_children:
        if child.type == "value_arguments":
            for argument in code_children(child):
                values = code_children(argument)
                is_labelled = bool(values) and values[0].type == "value_argument_label"
                label = text_of(values[0]) if is_labelled else ""
                arguments += [(label, value) for value in values[is_labelled:]]
        elif child.type == "simple_identifier":
            key = text_of(child)
        else:
            closures.append((key, child))
    return arguments, closures


def closure_parameters(closure: Node) -> tuple[list[str], str]:
    """Their names, and the enum whose `allCases` it is given, if it is."""
    signature = text_of(closure.child_by_field_name("type"))
    call = closure.parent and closure.parent.parent
    # The grammar takes `a ?? b.map {}` for a call of `a ?? b.map`, so only its end is read.
    written = (call.text or b"")[: closure.start_byte - call.start_byte] if call else b""
    before = written[-200:].decode(errors="replace").strip()
    match = _OVER_CASES.search(before)
    return re.findall(r"\w+", signature), (match[1] or match[2]) if match else ""


def tail(dotted: str) -> str:
    return dotted.rpartition(".")[2]


def last_name(node: Node) -> str:
    if node.type == "navigation_expression":
        return text_of(node.children[-1].children[-1] if node.children[-1].child_count else None)
    if node.type == "user_type":
        return tail(text_of(node).partition("<")[0])
    return text_of(node) if node.type == "simple_identifier" else ""


def receiver(target: Node) -> str:
    if target.type == "self_expression":
        return "self"
    if target.type == "simple_identifier":
        return text_of(target).strip("`$") or ANY_VALUE
    if target.type == "navigation_expression":
        on, name = receiver(target.children[0]), last_name(target).strip("`$")
        return f"{on}.{name}" if name and on not in (ANY_VALUE, ANY_TYPE) else ANY_VALUE
    is_type = target.type == "call_expression" and last_name(target.children[0]) == "type"
    return ANY_TYPE if is_type else ANY_VALUE


def first_text(node: Node) -> str:
    """The first string in it, unless that is partly filled in."""
    pending = [node]
    while pending:
        each = pending.pop()
        if each.type in STRINGS:
            parts = each.named_children
            return text_of(parts[0]) if [p.type for p in parts] == ["line_str_text"] else ""
        if not text_of(each).startswith(("system", "Image", "let ")):
            pending += reversed(each.named_children)
    return ""
