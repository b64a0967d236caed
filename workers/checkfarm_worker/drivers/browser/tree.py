"""What `page.js` read, as a screen."""

import json
from typing import Any

from checkfarm_core.geometry import Rect
from checkfarm_core.screens.model import Element, Screen
from checkfarm_core.text import normalise
from checkfarm_worker.drivers.browser.chromium import HEIGHT, WIDTH

WHOLE = Rect(0, 0, WIDTH, HEIGHT)


def parse_page(source: str, *, fetching: bool) -> Screen:
    page = json.loads(source)
    children = list(map(_element, page["children"]))
    if fetching or page.get("loading"):
        # Where Safari draws its progress bar.
        children.append(Element("ActivityIndicator", WHOLE._replace(height=2)))
    root = Element("Application", WHOLE, children=children)
    screen = Screen(root, page_title=normalise(page.get("title", "")))
    screen.cut_off = not page.get("whole")
    screen.why_cut_off = "the page shows another site's frame, or is too large to read"
    return screen


def _element(node: dict[str, Any]) -> Element:
    def text(key: str) -> str:
        return normalise(str(node.get(key, "")))

    return Element(
        node["type"],
        Rect(*node["box"]),
        id=text("id"),
        label=text("label"),
        value=text("value"),
        placeholder=text("placeholder"),
        visible="hidden" not in node,
        enabled="disabled" not in node,
        selected="selected" in node,
        children=list(map(_element, node.get("children", ()))),
    )
