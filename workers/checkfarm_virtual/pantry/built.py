"""Pantry as `xcodebuild` makes it, with the labels and ids that its sources have."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

from checkfarm_virtual.kit import App, Button, Field, Option, Row, Screen, Segmented, Tab, Text
from checkfarm_virtual.pantry.program import Pantry
from checkfarm_virtual.pantry.texts import Label, does

W = TypeVar("W")


class BuiltPantry(Pantry):
    def screen(self) -> Screen:
        screen = super().screen()
        return replace(
            screen,
            body=_as_written(self.app, screen.body),
            footer=_as_written(self.app, screen.footer),
            actions=_as_written(self.app, screen.actions),
            tabs=_as_written(self.app, screen.tabs),
        )


def _as_written(app: App, widgets: Sequence[W]) -> list[W]:
    """Without those that the sources no longer show."""
    kept = []
    for widget in widgets:
        if isinstance(label := _label_of(widget), Label):
            if label.name not in app.config["labels"]:
                continue
            _rewrite(app, widget, label.name)
        kept.append(widget)
    return kept


def _label_of(widget: object) -> str | None:
    match widget:
        case Button(label=label) | Option(label=label) | Tab(label=label):
            return label
        case Text(text=text) | Row(title=text):
            return text
        case Field() if widget.caption is None:
            return widget.placeholder
        case Field(caption=caption) | Segmented(caption=caption):
            return caption
    return None


def _rewrite(app: App, widget: Any, name: str) -> None:
    (getattr(widget, "switch", None) or widget).id = app.config["ids"].get(name)
    if isinstance(widget, Row):
        widget.buttons = _as_written(app, widget.buttons)
        widget.swipe_actions = _as_written(app, widget.swipe_actions)
    elif isinstance(widget, Button) and name in app.config["primary"]:
        widget.on_tap = widget.on_tap if does(app, "primary_action") else None
        widget.label = widget.label if does(app, "primary_title") else ""
    elif isinstance(widget, Field) and widget.caption is not None:
        widget.caption = widget.caption if does(app, "field_caption") else None
        widget.on_change = widget.on_change if does(app, "field_typing") else lambda text: None
