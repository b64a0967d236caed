"""A finished suite's findings, and the project's baseline of accepted ones."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from checkfarm_core.checks.baseline import BASELINE_FILE, baseline_text, load_baseline
from checkfarm_core.findings import Accepted, Level, identity_of


@dataclass
class Grouped:
    """One finding, wherever it was met."""

    finding: dict[str, Any]
    checks: set[str] = field(default_factory=set)
    locales: set[str] = field(default_factory=set)


def group_findings(results: dict[str, Any]) -> list[Grouped]:
    """`results` is results.json. The most urgent come first."""
    groups: dict[object, Grouped] = {}
    for check in results["checks"]:
        for finding in (f for result in check["results"] for f in result.get("findings", ())):
            entry = tuple(json.loads(finding["key"])[1:])
            identity = identity_of(entry, finding["screen"], finding["message"], finding["level"])
            group = groups.setdefault(identity, Grouped(finding))
            group.checks.add(check["name"])
            group.locales.update(filter(None, [check.get("locale")]))
    return sorted(groups.values(), key=lambda group: get_args(Level).index(group.finding["level"]))


def update_baseline(root: Path, results: dict[str, Any]) -> tuple[int, list[str]]:
    """Replaces the entries of each check that was audited to its end, and keeps the others'.

    Returns how many entries there are now, and the files of the checks that did not get there.
    """
    found: dict[str, set[Accepted]] = defaultdict(set)
    unfinished = set()
    for check in results["checks"]:
        for result in check["results"]:
            is_whole = result["status"] == "passed" or result["class"] in (
                "finding",
                "no_assertions",
            )
            if not (is_whole and result["screenCoverage"]["a11yScreens"]):
                unfinished.add(check["file"])
            keys = [json.loads(f["key"]) for f in result["findings"] if f["audit"] == "a11y"]
            found[check["file"]].update(
                (rule, role, label, id_) for _, rule, role, label, id_ in keys
            )
    file = root / BASELINE_FILE
    kept = load_baseline(file.read_bytes()) if file.exists() else {}
    accepted = {name: own for name, own in kept.items() if (root / name).exists()}
    accepted |= {name: sorted(own) for name, own in found.items() if name not in unfinished}
    file.write_text(baseline_text(accepted), encoding="utf-8")
    return sum(map(len, accepted.values())), sorted(unfinished)
