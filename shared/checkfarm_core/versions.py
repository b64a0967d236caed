"""Which releases work together.

Within one protocol, messages only gain optional fields and readers skip those that they do not
know, so any two releases fit. A change that an older peer would misread raises `PROTOCOL`. A lab
serves every protocol from `OLDEST_PROTOCOL` to its own, so it is the one to upgrade first.

A check is the exception: its readers refuse unknown keys. So a new key is left out while unset.
"""

from functools import cache
from importlib.metadata import version

from checkfarm_core.errors import CheckfarmError

PROTOCOL = 1
OLDEST_PROTOCOL = 1

PROTOCOL_HEADER = "Checkfarm-Protocol"
# A client that does not send this knows only simulators and iPhones, and could not read a browser.
BROWSERS_HEADER = "Checkfarm-Browsers"
VERSION_HEADER = "Checkfarm-Version"


@cache
def release() -> str:
    return version("checkfarm")


def require_served(peer: str, protocol: int) -> None:
    """Run by the lab. `peer` is "worker" or "client"."""
    if not OLDEST_PROTOCOL <= protocol <= PROTOCOL:
        behind = "the lab" if protocol > PROTOCOL else f"the {peer}"
        raise CheckfarmError(
            f"The {peer} speaks protocol {protocol} and the lab speaks {PROTOCOL}. The lab is "
            f"checkfarm {release()}. To have the same version on both, upgrade {behind}."
        )


def difference(lab_release: str | None) -> str:
    """A sentence to add to a misunderstanding, or nothing when the releases are the same."""
    if lab_release in (None, release()):
        return ""
    return f" The lab is checkfarm {lab_release} and this is {release()}: the older may lack this."
