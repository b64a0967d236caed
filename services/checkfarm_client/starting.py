"""A new project's first files."""

import json
import os
import plistlib
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from checkfarm_core.checks.project import CHECKS_FOLDER, FOLDER
from checkfarm_core.errors import CheckfarmError

_PRODUCTS = f"{FOLDER}/build/Build/Products/Debug-iphonesimulator"

_CHECK = """\
name: The app launches
app:
{app}
tags: [smoke]
# Add what a person would do:
# steps:
#   - Tap "Settings"
#   - Turn on "Daily reminder"
expect:
  # Replace this with a text that your first screen shows, such as `text: Welcome`.
  - visible: {{role: text}}
"""

_TEMPLATE = ".github/workflows/checkfarm.yml"

_WORKFLOW = """\
# Runs every check. To run only what a pull request can break, and comment on it, replace this
# with infra/ci/github-actions.yml from checkfarm's repository. docs/ci.md there has the variables.
name: Checks
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
jobs:
  checks:
    runs-on: macos-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install checkfarm
        env:
          # A wheel's path, or your copy of its repository as git+https://HOST/checkfarm.git@TAG.
          # A fork's job may get no variables, so for forks write it here in full.
          SOURCE: ${{{{ vars.CHECKFARM_SOURCE }}}}
        run: pip install "${{SOURCE:?Set the repository variable CHECKFARM_SOURCE}}"
      - name: Build
        run: {build}
      - name: Run the checks
        env:
          # A fork gets no secrets, and then runs on this Mac's own simulators.
          CHECKFARM_SERVER: ${{{{ secrets.CHECKFARM_TOKEN && vars.CHECKFARM_SERVER || '' }}}}
          CHECKFARM_TOKEN: ${{{{ secrets.CHECKFARM_TOKEN }}}}
        # With exec, a cancelled job's signal reaches checkfarm, which cancels its suite.
        run: exec checkfarm test --junit reports/junit.xml --html reports/index.html
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: checks
          path: reports
"""


@dataclass
class Started:
    build_command: str
    written: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)

    def put(self, root: Path, name: str, text: str | None) -> None:
        """None keeps the file as it is."""
        if text is None:
            self.kept.append(name)
        else:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text, encoding="utf-8")
            self.written.append(name)


def start_project(root: Path, app: Path | None, bundle: str | None, scheme: str | None) -> Started:
    project = next(
        (p for ext in ("xcworkspace", "xcodeproj") for p in sorted(root.glob(f"*.{ext}"))), None
    )
    app = app or next(iter(sorted(root.glob(f"{_PRODUCTS}/*.app"))), None)
    scheme = scheme or next((path.stem for path in (project, app) if path), None)
    if not (scheme or bundle):
        raise CheckfarmError(
            f"There is no Xcode project in {root}. Run this beside one, or pass --app or --bundle."
        )
    if "${{" in (scheme or "") or not (scheme or "").isprintable():
        raise CheckfarmError(f"The scheme {scheme!r} cannot go in a workflow. Pass --scheme.")
    bundle = bundle or (_bundle_of(app) if app else None)
    if bundle and not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}", bundle):
        raise CheckfarmError(
            f'"{bundle[:60]}" is not a bundle id. Write it like com.example.notes.'
        )
    path = os.path.relpath(app, root) if app else scheme and f"{_PRODUCTS}/{scheme}.app"
    keys = {"bundle": bundle, "path": path}
    lines = [
        f"  {key}: {json.dumps(value, ensure_ascii=False)}" for key, value in keys.items() if value
    ]
    started = Started(_build_command(project, scheme or "MyApp"))
    files = {
        f"{CHECKS_FOLDER}/launch.yaml": _CHECK.format(app="\n".join(lines)),
        f"{FOLDER}/.gitignore": "build/\ntest-results/\n",
        ".github/workflows/checks.yml": _WORKFLOW.format(
            build=f"|\n          {started.build_command}"
        ),
    }
    if os.path.lexists(root / _TEMPLATE):
        # With both, each pull request would run twice.
        files[_TEMPLATE] = files.pop(".github/workflows/checks.yml")
    for name, text in files.items():
        started.put(root, name, None if os.path.lexists(root / name) else text)
    return started


def _build_command(project: Path | None, scheme: str) -> str:
    kind = "-workspace" if project and project.suffix == ".xcworkspace" else "-project"
    return shlex.join(
        [
            *("xcodebuild", "build", *((kind, project.name) if project else ()), "-scheme", scheme),
            *("-destination", "generic/platform=iOS Simulator"),
            *("-derivedDataPath", f"{FOLDER}/build"),
        ]
    )


def _bundle_of(app: Path) -> str:
    try:
        return str(plistlib.loads((app / "Info.plist").read_bytes())["CFBundleIdentifier"])
    except Exception:  # plistlib lets through whatever its readers raise.
        raise CheckfarmError(f"{app} is not a built iOS app. Name a .app folder.") from None
