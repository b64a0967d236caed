"""Freezes a request into a suite's rows."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from checkfarm_api.assets.service import SubmittedFiles
from checkfarm_api.blobs.keeping import use
from checkfarm_api.builds.service import find_build
from checkfarm_api.dispatch.pulse import lab_time
from checkfarm_api.dispatch.queries import online_slots
from checkfarm_api.errors import Conflict
from checkfarm_api.lab import Lab
from checkfarm_api.projects.service import ensure_project
from checkfarm_api.quarantine.pinning import before_pinning
from checkfarm_api.store.database import insert_new, lock, now
from checkfarm_api.store.tables.access import ProjectRow
from checkfarm_api.store.tables.suites import SuiteRow
from checkfarm_api.suites import progress, queries
from checkfarm_api.suites.choices import Choices
from checkfarm_api.suites.freezing import add_tasks
from checkfarm_api.suites.planning import Cell, Earlier, Plan, plan_suite
from checkfarm_api.suites.service import with_outlook
from checkfarm_api.suites.stopping import supersede
from checkfarm_api.suites.views import suite_view
from checkfarm_api.vault.service import require_accounts, stored_secrets
from checkfarm_core.checks.loading import CheckFile, Files
from checkfarm_core.checks.project import Project, load_project, require_secrets
from checkfarm_core.errors import CheckfarmError
from checkfarm_core.wire.paths import path_fault
from checkfarm_core.wire.suites import Build, Suite, SuiteRequest, new_suite_id


def submit(lab: Lab, project: str, request: SuiteRequest, files: Files, key: str | None) -> Suite:
    """`files` stands for `request.files`: those from a tar are still bytes."""
    if request.options.supersede and not request.git.branch:
        raise CheckfarmError(
            "--supersede cancels a branch's older suites, and this suite names no branch. "
            "Run it in a git checkout, or send `branch`."
        )
    suite = _freeze(lab, project, request, files, key)
    if request.git.branch:
        supersede(lab, project, request.git.branch, suite.id)
    return with_outlook(lab, suite)


def _freeze(lab: Lab, project: str, request: SuiteRequest, files: Files, key: str | None) -> Suite:
    fingerprint = _fingerprint(lab, request, files)
    with lab.database.reading() as db:
        if repeated := repeated_suite(db, project, key, fingerprint):
            return repeated
    require_plain_paths({**request.assets, **files})
    submitted = SubmittedFiles(lab, project, files, request.assets)
    loaded = load_project(submitted, request.checks, request.env)
    _require_builds_used(request, loaded)
    use(lab.database, project, set(filter(None, (request.build, *request.builds.values()))))
    with lab.database.reading() as db:
        slots = online_slots(db, lab.settings.scope, lab_time(db, lab.settings))
        builds = find_builds(db, project, request)
        earlier = _earlier(db, lab, project, request) if request.failed else None
    if earlier and earlier.a11y and not request.options.a11y:
        # Otherwise a check that failed its audit would pass unmended.
        options = request.options.model_copy(update={"a11y": earlier.a11y})
        request = request.model_copy(update={"options": options})
    choices = Choices(slots, project, request.options)
    plan = plan_suite(loaded, request, builds, choices, earlier)
    values = _secrets(lab, project, [planned.loaded for planned in plan.checks], request.secrets)
    assets = {path: submitted.hash_of(path) for each in plan.checks for path in each.loaded.assets}
    return store_suite(lab, project, request, loaded, plan, values, assets, key, fingerprint)


def store_suite(
    lab: Lab,
    project: str,
    request: SuiteRequest,
    loaded: Project,
    plan: Plan,
    values: dict[str, str],
    assets: Mapping[str, str],
    key: str | None,
    fingerprint: str,
) -> Suite:
    """`values` are its secrets, and `assets` the hashes of its stored files."""
    facts = request.git.model_dump() | {
        "project": project,
        "scope": lab.settings.scope,
        "idempotency_key": key,
        "fingerprint": fingerprint,
        "options": request.options,
        "secrets": lab.keys.encrypt(values) if values else None,
        "catalogs": loaded.catalogs,
        "notes": plan.notes,
        "total": plan.total,
    }
    before_pinning(lab.database, project, request.options.auto_quarantine, bool(loaded.quarantine))
    with lab.changing() as db:
        ensure_project(db, project)
        while True:
            moment = now(db)
            suite_id = request.id or new_suite_id(moment)
            if insert_new(db, SuiteRow, id=suite_id, created_at=moment, **facts):
                break
            # Either the id is taken, or the same request got in first.
            if repeated := repeated_suite(db, project, key, fingerprint):
                return repeated
            if request.id:
                raise Conflict(f"The id {request.id} is taken. Submit again with another, or none.")
        suite = progress.lock_suite(db, suite_id)
        _require_room(db, lab, project, request, plan.total)
        add_tasks(db, lab.settings, suite, loaded, plan, request.env, assets)
        progress.finish_if_done(db, suite)
        return suite_view(suite)


def _secrets(
    lab: Lab, project: str, checks: Sequence[CheckFile], sent: Mapping[str, str]
) -> dict[str, str]:
    """The submitter's own, or else the project's."""
    lacking = {name for loaded in checks for name in loaded.secrets if not sent.get(name)}
    with lab.database.reading() as db:
        require_accounts(db, project, checks)
        return require_secrets(checks, {**sent, **stored_secrets(db, lab, project, lacking)})


def require_plain_paths(files: Files) -> None:
    for path in files:
        if fault := path_fault(path):
            raise CheckfarmError(f"The path {path[:100]!r} {fault}. Rename the file.")


def _require_builds_used(request: SuiteRequest, project: Project) -> None:
    if request.build and request.builds:
        raise CheckfarmError("The request has both `build` and `builds`. Send one of them.")
    if stray := request.builds.keys() - {loaded.check.app.path for loaded in project.checks}:
        raise CheckfarmError(
            f"`builds` names {min(stray)[:100]!r}, which is no check's `app.path`. "
            "Write it as the check does."
        )


def _fingerprint(lab: Lab, request: SuiteRequest, files: Files) -> str:
    """Keyed, because a plain hash would let a short secret be guessed."""
    hashes = {
        path: hashlib.sha256(data.encode() if isinstance(data, str) else data).hexdigest()
        for path, data in files.items()
    }
    rest = request.model_dump(mode="json", exclude={"files"}, exclude_defaults=True)
    return lab.keys.sign("submission", hashes, rest)


def repeated_suite(db: Session, project: str, key: str | None, fingerprint: str) -> Suite | None:
    if key is None:
        return None
    suite = db.scalar(queries.suites_in(project).filter_by(idempotency_key=key))
    if suite and suite.fingerprint != fingerprint:
        raise CheckfarmError(
            f"This Idempotency-Key made suite {suite.id}, from a different request. Use a new key."
        )
    return suite_view(suite) if suite else None


def find_builds(db: Session, project: str, request: SuiteRequest) -> dict[str, Build]:
    builds = {}
    for sha in filter(None, {request.build, *request.builds.values()}):
        if (build := find_build(db, project, sha)) is None:
            raise CheckfarmError(f'The project "{project}" has no build {sha}. Upload it first.')
        builds[sha] = build
    return builds


def _earlier(db: Session, lab: Lab, project: str, request: SuiteRequest) -> Earlier:
    branch, embedded = request.git.branch, bool(lab.settings.scope)
    if (suite := queries.last_finished(db, project, branch, any_branch=embedded)) is None:
        where = f' on the branch "{branch}"' if branch and not embedded else ""
        raise CheckfarmError(
            f"There is no finished suite{where} whose failures could run again. "
            "Run once without --failed."
        )
    cells = defaultdict(list)
    for task in queries.unpassed_tasks(db, suite):
        cells[task.check.file].append(Cell(task.target.device, task.locale))
    return Earlier(suite.id, dict(cells), suite.options.a11y)


def _require_room(db: Session, lab: Lab, project: str, request: SuiteRequest, total: int) -> None:
    """The caller has added the suite, so the project's unfinished tasks include its own."""
    if (most := db.get_one(ProjectRow, project).max_tasks) is None:
        return
    lock(db, f"room {project}")
    unfinished = select(func.sum(SuiteRow.total - SuiteRow.done)).filter_by(
        project=project, scope=lab.settings.scope, finished_at=None
    )
    if request.options.supersede:
        spared = SuiteRow.branch.is_distinct_from(request.git.branch) | queries.SCHEDULED
        others = db.scalar(unfinished.where(spared)) or 0
    else:
        others = (db.scalar(unfinished) or 0) - total
    if total and others + total > most:
        fix = "Split the suite" if total > most else "Wait for them, cancel a suite"
        raise Conflict(
            f'The project "{project}" may have {most:,} unfinished tasks. It has {others:,}, and '
            f"this suite has {total:,}. {fix}, or ask the lab's operator for more."
        )
