"""The shopping list's data."""

from dataclasses import asdict, dataclass

from checkfarm_virtual.kit import App
from checkfarm_virtual.pantry.texts import does, label, seeded_items

_EXTRA = ("figs", "basil", "walnuts")


@dataclass
class Item:
    """A seeded item is named by the string table; one that the user added has its own `name`."""

    key: str
    text: str | None = None
    name: str = ""
    quantity: int = 1
    size: str = "medium"


class Items:
    """`PANTRY_ROWS` varies the rows: `reversed`, `extra`, `without:<key>`, joined by commas."""

    def __init__(self, app: App) -> None:
        self._app = app
        stored = app.defaults.get("items")
        if stored is None:
            self._items = [Item(key, f"item.{key}") for key in seeded_items()]
        else:
            self._items = [Item(**item) for item in stored]
        self._reversed = False
        self._hidden: set[str] = set()
        for variation in filter(None, app.environment.get("PANTRY_ROWS", "").split(",")):
            self._vary(variation.strip())

    def _vary(self, variation: str) -> None:
        keys = {item.key for item in self._items}
        left_out = variation.removeprefix("without:").lower().replace(" ", "_")
        if variation == "reversed":
            self._reversed = True
        elif variation == "extra":
            self._items[:0] = [Item(key, f"extra.{key}") for key in _EXTRA if key not in keys]
        elif variation.startswith("without:") and left_out in (*seeded_items(), *keys):
            self._hidden.add(left_out)
        else:
            self._app.crash()  # a mistyped variation must not pass for the usual list

    def name(self, item: Item) -> str:
        return label(self._app, item.text) if item.text else item.name

    def shown(self) -> list[Item]:
        items = [item for item in self._items if item.key not in self._hidden]
        if self._app.defaults.get("sort_by_name") and does(self._app, "sort_items"):
            return sorted(items, key=lambda item: self.name(item).casefold())
        return items[::-1] if self._reversed else items

    def add(self, name: str) -> Item:
        key = name.lower().replace(" ", "_")
        while any(item.key == key for item in self._items):
            key += "+"
        item = Item(key, name=name)
        if does(self._app, "add_item"):
            self._items.insert(len(self._items) if self._reversed else 0, item)
        self.save()
        return item

    def remove(self, item: Item) -> None:
        if does(self._app, "delete_item"):
            self._items.remove(item)
        self.save()

    def save(self) -> None:
        if does(self._app, "persist_items"):
            self._app.defaults.set("items", [asdict(item) for item in self._items])
