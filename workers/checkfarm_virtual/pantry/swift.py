"""Reads Swift as tokens and brackets. It is no compiler, and knows no types or grammar."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

_TOKEN = re.compile(
    r'''\s+|//[^\n]*|/\*.*?\*/
    |(?P<token>(?P<raw>\#+)".*?"(?P=raw)|""".*?"""|"(?:\\\((?:[^()\n]|\([^()\n]*\))*\)|\\.|[^"\\\n])*"
    |[\w$]+|[-+*/%=!<>&|?]+|\S)''',
    re.VERBOSE | re.DOTALL,
)
_CLOSERS = {"{": "}", "(": ")", "[": "]"}
_DECLARES = ("struct", "class", "enum", "actor", "protocol", "typealias", "var", "let", "func")


class Token(NamedTuple):
    text: str
    file: Path
    line: int
    column: int


class CompileErrors(Exception):
    def __init__(self, errors: Iterable[tuple[Token, str]]) -> None:
        self.errors = list(errors)


def tokens_of(source: str, file: Path = Path()) -> list[Token]:
    tokens, line, line_start = [], 1, 0
    for match in _TOKEN.finditer(source):
        if match["token"]:
            tokens.append(Token(match[0], file, line, match.start() - line_start + 1))
        if breaks := match[0].count("\n"):
            line, line_start = line + breaks, match.start() + match[0].rindex("\n") + 1
    return tokens


def _imbalance(tokens: Sequence[Token]) -> Iterator[tuple[Token, str]]:
    """The first fault of a file, since the rest follow from it."""
    opened: list[Token] = []
    for token in tokens:
        if token.text == '"':
            yield token, "unterminated string literal"
            return
        if token.text in _CLOSERS:
            opened.append(token)
        elif token.text in _CLOSERS.values():
            if not opened:
                yield token, f"extraneous '{token.text}' at top level"
                return
            if (closer := _CLOSERS[opened.pop().text]) != token.text:
                yield token, f"expected '{closer}' in expression list"
                return
    if opened:
        yield tokens[-1], f"expected '{_CLOSERS[opened[-1].text]}' at end of brace statement"


class Module:
    """Every file's tokens in one row, so that it does not matter which file holds what."""

    def __init__(self, files: Iterable[Path]) -> None:
        read = [tokens_of(file.read_text("utf-8-sig", "replace"), file) for file in files]
        if errors := [error for tokens in read for error in _imbalance(tokens)]:
            raise CompileErrors(errors)
        self._tokens = [token for tokens in read for token in tokens if token.text != ";"]
        self._words = [token.text for token in self._tokens]
        self._text = f" {' '.join(self._words)} "
        self._places: dict[str, list[int]] = {}
        for index, word in enumerate(self._words):
            self._places.setdefault(word, []).append(index)

    def _declarations(self, name: str) -> list[int]:
        return [i for i in self._places.get(name, ()) if self._words[i - 1] in _DECLARES]

    def require(self, names: Iterable[str]) -> None:
        """Each of these that is used must be declared."""
        missing = sorted(
            index
            for name in set(names)
            if not self._declarations(name)
            for index in self._places.get(name, ())
        )
        if missing:
            raise CompileErrors(
                (self._tokens[i], f"cannot find '{self._words[i]}' in scope") for i in missing
            )

    def member(self, path: str) -> list[str] | None:
        """The body of `name`, or one case of it for `name.case`. None if nothing uses it."""
        name, _, case = path.partition(".")
        declarations = self._declarations(name)
        if len(declarations) == len(self._places.get(name, ())):
            return None
        for body in map(self._body, declarations):
            if not case:
                return body
            for index in range(len(body)):
                if body[index : index + 3] == ["case", ".", case]:
                    rest = body[index + 3 :]
                    return rest[: rest.index("case")] if "case" in rest else rest
        return None

    def _body(self, name: int) -> list[str]:
        body: list[str] = []
        depth = 0
        for word in self._words[name:]:
            if not depth and word in ("}", *_DECLARES):
                break
            depth += (word == "{") - (word == "}")
            if depth:
                body.append(word)
            elif body:
                break
        return body

    def find(self, code: str) -> re.Match[str] | None:
        """`code` as a whole expression. Its `N` is any number, and `CASES` any `.a, .b`."""
        holes = {"N": r"(\d+)", "CASES": r"((?:\. \w+ ?,? ?)*?)"}
        words = [holes.get(token.text) or re.escape(token.text) for token in tokens_of(code)]
        before = "" if code.startswith(".") else "(?<![!.])"
        return re.search(rf"{before} {' '.join(words)} (?![-+*/%=!<>&|?]+ )", self._text)
