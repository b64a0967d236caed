"""Finds a Chromium or Chrome for the tests, and installs one if there is none."""

import shutil
from pathlib import Path

from infra.programs import ServiceError, installers_of, one_install_at_a_time, runs, say, succeeds

_COMMANDS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
_MAC_APPS = ("Chromium", "Google Chrome")


def find_browser() -> Path | None:
    on_path = [Path(path) for name in _COMMANDS if (path := shutil.which(name))]
    apps = [Path(f"/Applications/{name}.app/Contents/MacOS/{name}") for name in _MAC_APPS]
    return next((path for path in (*on_path, *apps) if runs([str(path), "--version"])), None)


def require_browser() -> Path:
    if found := find_browser():
        return found
    with one_install_at_a_time():
        if found := find_browser():
            return found
        for installer, commands in installers_of(apt="chromium", brew=["--cask", "google-chrome"]):
            say(f"Installing a browser with {installer}.")
            if all(map(succeeds, commands)) and (found := find_browser()):
                if installer == "apt":
                    # The browser device prefers it, and works without it.
                    succeeds([*commands[-1][:-1], "chromium-headless-shell"])
                return found
    raise ServiceError(
        "Neither Chromium nor Chrome is on PATH, and apt and Homebrew could not install one. "
        "Install either: the tests drive it."
    )


if __name__ == "__main__":
    try:
        say(f"browser: {require_browser()}")
    except ServiceError as error:
        say(str(error))
        raise SystemExit(3) from None
