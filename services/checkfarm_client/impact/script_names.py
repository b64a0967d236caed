"""What a name in a script means: one of its own declarations, or what it imports."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator, Mapping

from checkfarm_client.impact.files import SCRIPTS
from checkfarm_client.impact.outlines import ALL, Key, Node, Use

_PLATFORMS = (".ios", ".native", ".android", ".web")


class ScriptNames:
    """Resolves imports as Metro does. An alias such as `@/` matches any path that ends alike."""

    def __init__(self, nodes: Mapping[Key, Node], files: set[str]) -> None:
        self._nodes = nodes
        self._names: dict[str, list[Key]] = defaultdict(list)
        self._by_ending: dict[str, list[str]] = defaultdict(list)
        for key in (key for key in nodes if key[0] in files):
            self._names[key[0]].append(key)
        for file in sorted(files):
            stem = posixpath.splitext(file)[0]
            stem = posixpath.splitext(stem)[0] if stem.endswith(_PLATFORMS) else stem
            for name in {stem, stem.removesuffix("/index"), stem.removesuffix("/src/index")}:
                self._by_ending[f"/{name}"].append(file)
                while name:
                    self._by_ending[name].append(file)
                    name = name.partition("/")[2]

    def meanings(self, file: str, use: Use) -> Iterator[Key]:
        if not use.on:
            yield from [(file, use.name)] if (file, use.name) in self._nodes else []
            return
        for module in self._files(file, use.on):
            if use.name != ALL and (module, use.name) in self._nodes:
                yield module, use.name
            else:
                # It may come through `export *` or `module.exports`.
                yield from self._names[module]

    def _files(self, file: str, written: str) -> list[str]:
        written = posixpath.splitext(written)[0] if written.endswith(SCRIPTS) else written
        if written.startswith("."):
            path = posixpath.normpath(posixpath.join(posixpath.dirname(file), written))
            return self._by_ending.get(f"/{path}" if path != "." else "/index", [])
        name = written.lstrip("@~#$/")
        return self._by_ending.get(name) or self._by_ending.get(name.partition("/")[2], [])
