"""The settings that commands read from the environment."""

import io
import os
import re
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from checkfarm_api.errors import MissingExtra
from checkfarm_core.errors import CheckfarmError
from checkfarm_core.models import digest

if TYPE_CHECKING:
    from checkfarm_api.settings import LabSettings
    from checkfarm_client import Lab


def setting(name: str) -> str | None:
    """An empty variable is an unset one."""
    variable = f"CHECKFARM_{name}"
    return require_utf8(os.environ.get(variable, ""), variable).strip() or None


def require_utf8(text: str, source: str) -> str:
    """Python reads other bytes as half characters, which no request or row can hold."""
    try:
        text.encode()
    except UnicodeError:
        raise CheckfarmError(f"{source} is not UTF-8. Write it in UTF-8.") from None
    return text


def load_env_file(file: Path) -> None:
    """The environment's own values win. No error quotes the file, which holds secrets."""
    from dotenv.parser import parse_stream

    from checkfarm_core.checks.documents import MAX_FILE_BYTES, read_text

    with file.expanduser().open("rb") as stream:
        text = read_text(str(file), stream.read(MAX_FILE_BYTES + 1))
    for entry in parse_stream(io.StringIO(text)):
        blank = len(entry.original.string) - len(entry.original.string.lstrip("\n"))
        place = f"{file}:{entry.original.line + blank}"
        if entry.error or (entry.key and entry.value is None) or "\0" in entry.original.string:
            raise CheckfarmError(f"{place}: This is not a setting. Write NAME=VALUE.")
        try:
            if entry.key and entry.value:
                os.environ.setdefault(entry.key, entry.value)
        except UnicodeError:
            message = f"{place}: This locale cannot hold that text. Set PYTHONUTF8=1."
            raise CheckfarmError(message) from None


def take_settings(env_file: Path | None, keyless: bool) -> None:
    if env_file:
        load_env_file(env_file)
    if keyless:
        os.environ.pop("CHECKFARM_MODEL", None)


def home() -> Path:
    try:
        return Path(setting("HOME") or "~/.checkfarm").expanduser().absolute()
    except RuntimeError:
        raise CheckfarmError("`~` names no folder here. Set CHECKFARM_HOME to a path.") from None


def http_url(text: str, source: str) -> str:
    try:
        url = urlsplit(text)
        sound = url.scheme in ("http", "https") and url.hostname and url.port != 0
        (url.hostname or "").encode("idna")
    except ValueError:
        sound = False
    if not sound or url.username or re.search(r"[\s?#]", text) or not text.isprintable():
        raise CheckfarmError(f"{source} is not a plain URL. Write it like http://127.0.0.1:8100.")
    return text.rstrip("/")


def server_and_token(purpose: str) -> tuple[str, str]:
    if not (server := setting("SERVER")):
        raise CheckfarmError(f"{purpose} needs a shared lab. Set CHECKFARM_SERVER to its URL.")
    server = http_url(server, "CHECKFARM_SERVER")
    if not re.fullmatch(r"[!-~]+", token := setting("TOKEN") or ""):
        raise CheckfarmError(
            f"CHECKFARM_TOKEN holds no token for {server}. "
            "The lab's operator makes one with `checkfarm token create`."
        )
    return server, token


def shared_lab(purpose: str) -> "Lab":
    from checkfarm_client import Lab

    return Lab(*server_and_token(purpose), setting("PROJECT"))


def embedded_project(root: Path) -> str:
    """Two folders with one name must not share recordings."""
    name = re.sub(r"[^a-z0-9]+", "-", root.name.lower()).strip("-")[:40] or "project"
    return setting("PROJECT") or f"{name}-{digest(str(root))[:8]}"


def broker_url(command: str) -> str:
    url = setting("BROKER_URL") or ""
    if not url.startswith(("redis://", "rediss://")):
        raise CheckfarmError(
            f"`checkfarm {command}` needs the Redis that the server and its workers share. Set "
            "CHECKFARM_BROKER_URL, like redis://:PASSWORD@127.0.0.1:6379/0. "
            "To run checks on this machine alone, `checkfarm test` needs no server."
        )
    try:
        _ = urlsplit(url).port
    except ValueError:
        raise CheckfarmError(
            "CHECKFARM_BROKER_URL is not a URL. Percent-encode any punctuation in its password."
        ) from None
    require_extra(command, "redis")
    return url


def require_extra(extra: str, module: str) -> None:
    if find_spec(module) is None:
        raise MissingExtra("This", module, extra)


def lab_settings(**given: Any) -> "LabSettings":
    from pydantic import ValidationError

    from checkfarm_api.settings import LabSettings

    given.setdefault("home", home())
    try:
        return LabSettings(**given)
    except ValidationError as error:
        # Not the error's own text, which quotes the values.
        lines = [
            f"CHECKFARM_{'_'.join(map(str, e['loc'])).upper()}: {e['msg']}." for e in error.errors()
        ]
        raise CheckfarmError("\n".join(lines)) from None
