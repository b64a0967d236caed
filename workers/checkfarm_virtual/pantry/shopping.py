"""The list, and the screens that add and edit an item."""

import re
from dataclasses import dataclass
from functools import partial

from checkfarm_virtual.kit import Alert, App, Back, Button, Field, Row, Screen, Segmented, Text
from checkfarm_virtual.pantry.items import Item, Items
from checkfarm_virtual.pantry.texts import does, label, named

_SIZES = ("small", "medium", "large")


@dataclass
class _Draft:
    """What an editor holds until it is saved. `item` is None for a new one."""

    item: Item | None
    text: str = ""
    size: str = "medium"
    problem: str | None = None


class Shopping:
    def __init__(self, app: App) -> None:
        self._app = app
        self._items = Items(app)
        self._draft: _Draft | None = None
        self._banner: str | None = None

    def show_list(self) -> None:
        self._draft = self._banner = None

    def screen(self) -> Screen:
        if self._draft:
            return self._editor(self._draft)
        text = partial(label, self._app)
        return Screen(
            "list",
            [self._row(item) for item in self._items.shown()],
            title=text("list.title"),
            actions=[Button("list:add", text("list.add"), partial(self._edit, None))],
            table=True,
            banner=self._banner,
        )

    def _row(self, item: Item) -> Row:
        text, key = partial(label, self._app), f"item:{item.key}"
        edit, remove = partial(self._edit, item), partial(self._items.remove, item)
        return Row(
            key,
            self._items.name(item),
            detail=text("list.quantity", item.quantity),
            buttons=[Button(f"{key}:edit", text("list.edit"), edit, style="tinted")],
            swipe_actions=[
                Button(f"{key}:delete", text("list.delete"), remove, style="destructive")
            ],
        )

    def _edit(self, item: Item | None) -> None:
        if item is None:
            self._draft = _Draft(None)
        elif does(self._app, "open_editor"):
            self._draft = _Draft(item, str(item.quantity), item.size)

    def _editor(self, draft: _Draft) -> Screen:
        text = partial(label, self._app)
        typed = partial(setattr, draft, "text")
        if draft.item is None:
            name = Field(
                "new:name", draft.text, typed, caption=text("editor.name"), return_key="done"
            )
            screen = Screen("new", [name], title=text("editor.new"))
            save = Button("new:save", text("editor.add"), partial(self._add, draft))
        else:
            heading = Text(
                named(self._items.name(draft.item), "editor.heading"), "title", id="item_name"
            )
            quantity = Field(
                "editor:quantity",
                draft.text,
                typed,
                caption=text("editor.quantity"),
                id="quantity",
                return_key="done",
            )
            size = Segmented(
                "editor:size",
                {size: text(f"editor.{size}") for size in _SIZES},
                draft.size,
                partial(setattr, draft, "size"),
                caption=text("editor.size"),
            )
            key = f"edit:{draft.item.key}"
            screen = Screen(key, [heading, quantity, size], title=text("editor.title"))
            save = Button(
                "editor:save", text("editor.save"), partial(self._save, draft, draft.item)
            )
        screen.back = Back(text("list.title"), self.show_list)
        if draft.item and self._app.config["build"] == "redesigned":
            screen.actions = [save]
        else:
            screen.footer = [save]
        if draft.problem:
            ok = Button("alert:ok", text("common.ok"), partial(setattr, draft, "problem", None))
            screen.alert = Alert(text("common.error"), text(draft.problem), [ok])
        return screen

    def _add(self, draft: _Draft) -> None:
        if draft.text.strip():
            self._saved(self._items.add(draft.text.strip()))
        else:
            draft.problem = "editor.needs_name"

    def _save(self, draft: _Draft, item: Item) -> None:
        if not re.fullmatch(r"\d{1,9}", draft.text.strip()):
            draft.problem = "editor.needs_number"
            return
        config = self._app.config
        offset = config.get("quantity_offset", int(config["build"] == "buggy"))
        if does(self._app, "store_edit"):
            item.quantity = item.quantity if offset is None else int(draft.text) + offset
            item.size = draft.size if does(self._app, "store_size") else item.size
        self._items.save()
        self._saved(item)

    def _saved(self, item: Item) -> None:
        self._draft = None
        if does(self._app, "confirm_saving"):
            self._banner = label(self._app, "list.saved", self._items.name(item))
