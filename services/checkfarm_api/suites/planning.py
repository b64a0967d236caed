"""Splits a request into check × simulator × locale tasks. It reads no database."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from checkfarm_api.suites.choices import Choices
from checkfarm_api.suites.targets import build_for, require_language
from checkfarm_core.checks.loading import CheckFile
from checkfarm_core.checks.project import Project
from checkfarm_core.devices import NamedDevice
from checkfarm_core.errors import CheckfarmError
from checkfarm_core.findings import Strictness
from checkfarm_core.locales.codes import is_base
from checkfarm_core.wire.suites import Build, SuiteRequest

MAX_TASKS = 20_000


class Cell(NamedTuple):
    device: NamedDevice
    locale: str | None


@dataclass(frozen=True)
class PlannedCheck:
    loaded: CheckFile
    build: Build | None
    cells: list[Cell]
    repeats: int = 1

    def is_base(self, locale: str | None) -> bool:
        return is_base(locale, self.build.base_language if self.build else "en")


@dataclass(frozen=True)
class Earlier:
    """What did not pass in an earlier suite, by check file."""

    suite_id: str
    cells: Mapping[str, Sequence[Cell]]
    a11y: Strictness | None = None


@dataclass
class Plan:
    checks: list[PlannedCheck] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    total: int = 0


def plan_suite(
    project: Project,
    request: SuiteRequest,
    builds: Mapping[str, Build],
    choices: Choices,
    earlier: Earlier | None,
) -> Plan:
    selected, plan = project.select(request.tags), Plan()
    if request.checks is None:
        plan.notes += _stray_quarantine(project)
    if earlier:
        selected = [loaded for loaded in selected if loaded.file in earlier.cells]
        plan.notes += _left_out(earlier, selected)
    for loaded in (variant for each in selected for variant in each.variants()):
        locales = project.locales(request.locales, loaded.check.conditions.locale)
        build = build_for(loaded, request, builds)
        if earlier and not (request.sims or request.devices or request.locales):
            cells = [_again(cell, loaded, build, choices) for cell in earlier.cells[loaded.file]]
        elif loaded.check.app.url:
            cells = [Cell(choices.browser(loaded), locale) for locale in locales]
            if request.sims or request.devices:
                choices.notes["A check with an `app.url` runs in a browser only."] = None
        else:
            is_default = not project.names_a_model(loaded, request.sims)
            devices = [
                choices.simulator(simulator, loaded, build, is_default)
                for simulator in project.simulators(loaded, request.sims, request.devices)
            ] + choices.phones(request.devices, loaded, build)
            cells = [Cell(device, locale) for device in devices for locale in locales]
        for locale in dict.fromkeys(cell.locale for cell in cells):
            require_language(build, locale, project.catalogs)
        repeats = request.options.repeat if loaded.check.repeatable else 1
        if repeats < request.options.repeat:
            plan.notes.append(f"{loaded.file} says `repeatable: false`, so it runs once.")
        plan.checks.append(PlannedCheck(loaded, build, list(dict.fromkeys(cells)), repeats))
        plan.total += len(plan.checks[-1].cells) * repeats
        if plan.total > MAX_TASKS:
            raise CheckfarmError(
                f"The suite has over {MAX_TASKS:,} tasks "
                "(checks × conditions × devices × locales × repeats). Split it by tag or by locale."
            )
    plan.notes += choices.notes
    bare = {cell.device.name for c in plan.checks for cell in c.cells if not cell.device.managed}
    plan.notes += [
        f"{name} is a bare WebDriverAgent: it runs the app that it has, with no install or reset."
        for name in sorted(bare)
    ]
    return plan


def _again(cell: Cell, loaded: CheckFile, build: Build | None, choices: Choices) -> Cell:
    if called := cell.device.called:
        raise CheckfarmError(
            f'{loaded.file} did not pass on "{called}", which runs only when it is named. '
            f'Add --device "{called}", or choose simulators with --sim.'
        )
    return Cell(choices.same_again(cell.device, loaded, build), cell.locale)


def _stray_quarantine(project: Project) -> list[str]:
    return [
        f'The quarantine lists "{entry.check}", which matches no check.'
        for entry in project.quarantine
        if not entry.has_ended
        and not any(map(replace(project, quarantine=[entry]).quarantine_of, project.checks))
    ]


def _left_out(earlier: Earlier, selected: Sequence[CheckFile]) -> list[str]:
    if not earlier.cells:
        return [f"Nothing to run again: every check passed in suite {earlier.suite_id}."]
    return [
        f"{file} did not pass in suite {earlier.suite_id}, and is not among these checks."
        for file in sorted(earlier.cells.keys() - {loaded.file for loaded in selected})
    ]
