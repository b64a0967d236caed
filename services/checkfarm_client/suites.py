"""Running a suite from a project folder: prepare it, send its builds, and keep its reports."""

import json
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from checkfarm_client.folder import RESULTS_FOLDER, ProjectFolder, hidden_folder
from checkfarm_client.git import git_facts
from checkfarm_client.lab import Lab, ReportName
from checkfarm_core.builds import describe_archive, pack_app
from checkfarm_core.checks.loading import CheckFile
from checkfarm_core.devices import Simulator
from checkfarm_core.errors import CheckfarmError
from checkfarm_core.locales.codes import is_base
from checkfarm_core.verdicts import Verdict
from checkfarm_core.wire.paths import path_fault
from checkfarm_core.wire.suites import Build, SuiteOptions, SuiteRequest, Task

_REPORTS: dict[ReportName, str] = {
    "results.json": "results.json",
    "junit.xml": "junit.xml",
    "report.html": "index.html",
}


@dataclass(frozen=True)
class Selection:
    """What a person asked to run."""

    paths: Sequence[Path] = ()
    sims: Sequence[str] = ()
    locales: Sequence[str] = ()
    tags: Sequence[str] = ()
    app: Path | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    failed: bool = False
    options: SuiteOptions = field(default_factory=SuiteOptions)
    # The device has the app already, so a check's build is optional.
    preinstalled: bool = False
    # iPhones, by name, UDID or pool. With these and no `sims`, no simulator runs.
    devices: Sequence[str] = ()
    # Bundle ids whose TestFlight builds those may run. Only the embedded lab asks the submitter.
    testflight: Sequence[str] = ()
    # Checks by name, stem or path; and the I-th of N shares of what is left.
    names: Sequence[str] = ()
    shard: tuple[int, int] | None = None


@dataclass(frozen=True)
class LocalBuild:
    source: Path
    archive: Path
    facts: Build


@dataclass(frozen=True)
class PreparedSuite:
    """A suite with every mistake ruled out that needs no lab to find."""

    root: Path
    request: SuiteRequest
    checks: Sequence[CheckFile]
    simulators: Sequence[Simulator]
    builds: Sequence[LocalBuild]

    def upload_builds(self, lab: Lab) -> None:
        """And the checks' other files."""
        for build in self.builds:
            lab.upload_build(build.archive)
        lab.upload_assets({sha: self.root / path for path, sha in self.request.assets.items()})

    def how_it_ran(self, task: Task) -> str | None:
        """One of recorded, replayed, healed and live; None for a check with no steps."""
        if not any(loaded.check.flow for loaded in self.checks if loaded.file == task.file):
            return None
        passed = task.outcome is not None and task.outcome.verdict is Verdict.PASSED
        bases = [build.facts.base_language for build in self.builds] or ["en"]
        records = passed and all(is_base(task.locale, base) for base in bases)
        return "recorded" if task.replay == "live" and records else task.replay


@dataclass(frozen=True)
class Reports:
    results: Path
    junit: Path
    html: Path


@contextmanager
def prepare(selection: Selection, environ: Mapping[str, str]) -> Iterator[PreparedSuite]:
    """`environ` holds the secrets. The packed builds last as long as the block."""
    folder, selection = _narrowed(ProjectFolder.find(selection.paths), selection)
    project, files = folder.load(selection.env)
    checks = project.select(selection.tags)
    project.locales(selection.locales)
    simulators = [
        s
        for loaded in checks
        for s in project.simulators(loaded, selection.sims, selection.devices)
    ]
    sources = _build_sources(selection, folder.root, checks)
    secrets = _secrets(checks, environ)
    with tempfile.TemporaryDirectory(prefix="checkfarm-") as scratch:
        builds = {
            source: _pack(source, Path(scratch) / f"{number}.tar.gz")
            for number, source in enumerate(dict.fromkeys(sources.values()))
        }
        ids = {written: builds[source].facts.id for written, source in sources.items()}
        request = SuiteRequest(
            files=files,
            assets=folder.assets(project.checks),
            checks=list(folder.checks),
            build=ids.get(None),
            builds={written: sha for written, sha in ids.items() if written},
            sims=list(selection.sims),
            devices=list(selection.devices),
            locales=list(selection.locales),
            tags=list(selection.tags),
            failed=selection.failed,
            env=dict(selection.env),
            secrets=secrets,
            options=selection.options,
            git=git_facts(folder.root, environ),
        )
        yield PreparedSuite(
            folder.root, request, checks, list(dict.fromkeys(simulators)), list(builds.values())
        )


def _narrowed(folder: ProjectFolder, selection: Selection) -> tuple[ProjectFolder, Selection]:
    """The lab is told only files, so it need not know of names and shards."""
    if not (selection.names or selection.shard):
        return folder, selection
    checks = folder.load(selection.env)[0].select(selection.tags)
    for name in selection.names:
        if not any(loaded.is_called(name) for loaded in checks):
            raise CheckfarmError(
                f'None of the {len(checks)} checks is called "{name[:80]}". '
                "Give --check a check's name, stem or path."
            )
    checks = [c for c in checks if not selection.names or any(map(c.is_called, selection.names))]
    index, count = selection.shard or (1, 1)
    if index > len(checks):
        raise CheckfarmError(
            f"Shard {index}/{count} would run nothing. Make {len(checks)} at most, one a check."
        )
    checks = checks[index - 1 :: count]
    env = {k: v for k, v in selection.env.items() if any(k in c.check.vars for c in checks)}
    files = tuple(loaded.file for loaded in checks)
    return replace(folder, checks=files), replace(selection, tags=(), env=env)


def results_folder(root: Path) -> Path:
    return hidden_folder(root / RESULTS_FOLDER)


def save_reports(lab: Lab, suite_id: str, root: Path) -> Reports:
    folder = results_folder(root) / Path(suite_id).name
    folder.mkdir(exist_ok=True)
    for name, file in _REPORTS.items():
        (folder / file).write_bytes(lab.report(suite_id, name))
    reports = Reports(*(folder / file for file in _REPORTS.values()))
    _save_evidence(lab, reports.results)
    return reports


def _save_evidence(lab: Lab, results: Path) -> None:
    checks = json.loads(results.read_bytes())["checks"]
    kept = (result.get("evidence", {}) for check in checks for result in check["results"])
    # The verdicts are saved, and are worth more than a file that the store cannot give now.
    with suppress(CheckfarmError):
        for file in (file for each in kept for file in each.values() if file):
            if path_fault(file["path"]) is None:
                (results.parent / file["path"]).parent.mkdir(parents=True, exist_ok=True)
                (results.parent / file["path"]).write_bytes(lab.blob(file["blob"]))


def _secrets(checks: Sequence[CheckFile], environ: Mapping[str, str]) -> dict[str, str]:
    """The lab looks for the rest among the project's stored secrets."""
    secrets = {name: environ[name] for c in checks for name in c.secrets if environ.get(name)}
    for name, value in secrets.items():
        try:
            value.encode()
        except UnicodeError:
            raise CheckfarmError(f"The secret {name} is not UTF-8. Write it in UTF-8.") from None
    return secrets


def _build_sources(
    selection: Selection, root: Path, checks: Sequence[CheckFile]
) -> dict[str | None, Path]:
    """By `app.path` as written; None is the build for every check."""
    if selection.options.as_installed:
        return {}
    if selection.app:
        if not selection.app.exists():
            raise CheckfarmError(f"There is no build at {selection.app}. Check --app.")
        return {None: selection.app}
    sources: dict[str | None, Path] = {}
    for loaded in checks:
        if not (written := loaded.check.app.path):
            continue
        if (root / written).exists():
            sources[written] = root / written
        elif not (selection.preinstalled and loaded.check.app.bundle):
            raise CheckfarmError(
                f"There is no build at {root / written}, which {loaded.file} names. "
                "Build the app, or pass --app."
            )
    return sources


def _pack(source: Path, archive: Path) -> LocalBuild:
    if source.is_dir():
        pack_app(source, archive)
    else:
        archive = source
    try:
        return LocalBuild(source, archive, describe_archive(archive))
    except CheckfarmError as error:
        raise CheckfarmError(f"{source}: {error}") from error
