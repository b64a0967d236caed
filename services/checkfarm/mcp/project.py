"""The tools that answer at once: history, heals, imports, comparisons and devices."""

from pathlib import Path

from checkfarm import environment, reviewing
from checkfarm.comparing import show_comparison
from checkfarm.devices import devices_document, lab_devices, show_devices
from checkfarm.importing import import_flows
from checkfarm.mcp import arguments
from checkfarm.mcp.answers import Answer, told
from checkfarm.mcp.context import Context
from checkfarm.mcp.jobs import root_of
from checkfarm.opening import open_lab
from checkfarm.output import Transcript
from checkfarm.recounting import show_check
from checkfarm_client.folder import nearest_root
from checkfarm_client.history import History, history_document
from checkfarm_core.errors import CheckfarmError
from checkfarm_core.wire.heals import settling

_HOW_TO_SETTLE = (
    "Look at the frames. If a change was meant, call review_heals with the action `accept` and "
    "its check; if not, mend the app, or `reject` it."
)


def test_history(context: Context, given: arguments.History) -> Answer:
    with open_lab(context.places(given.path)) as (lab, _):
        state = "flaky" if given.flaky_only else None
        page = History(lab).checks(given.limit, check=given.check, state=state)
    said, ending = Transcript(), ""
    for row in page.items:
        show_check(row, said)
    if not page.items:
        is_narrowed = given.check or given.flaky_only
        ending = "No check matches." if is_narrowed else "There is no history yet. Call run_tests."
    elif page.total > len(page.items):
        ending = f"These are {len(page.items)} of {page.total}. Narrow them with `check`."
    return Answer(told(said.lines, ending), history_document(page))


def review_heals(context: Context, given: arguments.Heals) -> Answer:
    said = Transcript()
    places = [Path(check) for check in given.checks or ()] or context.places(given.path)
    with open_lab(places) as (lab, folder):
        review = reviewing.start_review(lab, folder, None, False)
        try:
            heals = review.heals()
            if folder and (given.path or given.checks):
                heals = [heal for heal in heals if heal.file in folder.checks]
            if given.action == "list":
                document = reviewing.show_heals(review, heals, said, _HOW_TO_SETTLE)
                return Answer(told(said.lines[:-1], said.lines[-1]), document)
            if not heals:
                raise CheckfarmError(
                    f"No heal of those checks waits, so there is nothing to {given.action}. "
                    "List them with the action `list`."
                )
            settled = review.settle(given.action, [heal.id for heal in heals])
            reviewing.show_settled(settled, said)
            return Answer(told(said.lines, "Call run_tests to run them again."), settling(settled))
        finally:
            reviewing.sync_files(review, said)


def import_maestro(context: Context, given: arguments.Maestro) -> Answer:
    if given.path and not Path(given.path).is_dir():
        raise CheckfarmError(f"`path` {given.path} is not a folder. Name the project's.")
    if not given.path and nearest_root(context.folder) in (Path("/"), Path.home()):
        raise CheckfarmError("The server started in no project. Pass `path`: the app's folder.")
    said = Transcript()
    document = import_flows(
        nearest_root(Path(given.path or context.folder)),
        [Path(flow) for flow in given.flows],
        said,
        bundle=given.bundle,
        app=Path(given.app) if given.app else None,
        env={},
        skip_unsupported=given.skip_unsupported,
        dry_run=given.dry_run,
        force=given.force,
    )
    ending = "Call run_tests to run them." if document["written"] and not given.dry_run else ""
    return Answer(told(said.lines, ending), document)


def compare_test_suites(context: Context, given: arguments.Comparison) -> Answer:
    root, said = root_of(given.candidate_suite_id), Transcript()
    with open_lab([root] if root else context.places(None)) as (lab, _):
        compared = lab.compare(given.base_suite_id, given.candidate_suite_id)
    show_comparison(compared, said)
    verdict = f"comparable: {compared.comparable}, verified fix: {compared.verified_fix}".lower()
    return Answer(told(said.lines, f"In short, {verdict}."), compared.model_dump(mode="json"))


def list_devices(context: Context, _: arguments.Arguments) -> Answer:
    devices, said = lab_devices(), Transcript()
    show_devices(devices, said)
    document = devices_document(devices)
    for entry, device in zip(document["devices"], devices, strict=True):
        entry["allowed"] = device.kind != "iphone" or context.allows(device.names)
    phones = ", ".join(f'"{name}"' for name in context.phones)
    where = "in the lab" if environment.setting("SERVER") else "plugged into this Mac"
    ending = (
        f"run_tests takes `device` with `pr` for these iPhones {where}: {phones}."
        if phones
        else "This server may use no iPhone. The user can allow one with --allow-device."
    )
    return Answer(told(said.lines, ending), document | {"allowed": list(context.phones)})
