"""`checkfarm heals`, also spelt `checkfarm test heal`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from checkfarm.commands.arguments import CheckPaths
from checkfarm.output import JsonFlag, Output, print_json
from checkfarm_core.errors import CheckfarmError

if TYPE_CHECKING:
    from checkfarm_client.heals import Review
    from checkfarm_core.wire.heals import HealAction, Settled

_HOW_TO_SETTLE = (
    "Settle a check's with `checkfarm heals --accept CHECK` or `--reject CHECK`, "
    "or one alone by its id."
)


def heals_command(
    paths: CheckPaths = None,
    accept: Annotated[
        list[str] | None, Option(metavar="CHECK", help="Keep its healed steps. Repeatable.")
    ] = None,
    reject: Annotated[
        list[str] | None, Option(metavar="CHECK", help="Fail on these changes. Repeatable.")
    ] = None,
    settled_too: Annotated[bool, Option("--all", help="List settled and stale ones too.")] = False,
    branch: Annotated[
        str | None, Option(metavar="NAME", help="That branch's heals. Default: yours.")
    ] = None,
    all_branches: Annotated[bool, Option("--all-branches", help="Every branch's heals.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """List the healed steps that wait for review, or settle them.

    CHECK is a check's name, stem or path, or the id of one heal.
    """
    names = accept or reject or []
    if accept and reject:
        raise CheckfarmError("--accept and --reject cannot go together. Run one, then the other.")
    if names and (paths or settled_too):
        raise CheckfarmError("PATH and --all are for listing. Repeat the flag to settle several.")
    if branch is not None and all_branches:
        raise CheckfarmError("--branch and --all-branches cannot go together.")
    if branch is not None and not (len(branch) <= 255 and branch.isprintable()):
        raise CheckfarmError("--branch takes a branch's name.")
    if len(names) > 1000 or not all(0 < len(name) <= 4096 and name.isprintable() for name in names):
        raise CheckfarmError("CHECK is a check's name, stem or path, or the id of one heal.")

    from checkfarm import reviewing
    from checkfarm.opening import open_lab
    from checkfarm_core.wire.heals import settling

    output, files = Output(as_json), [Path(name) for name in names if _is_check_path(name)]
    with open_lab(paths or files) as (lab, folder):
        review = reviewing.start_review(lab, folder, branch, all_branches)
        if folder and files:
            names = [_from_root(name, folder.root) for name in names]
        try:
            if names:
                settled = _settle(review, "accept" if accept else "reject", names)
                reviewing.show_settled(settled, output)
                document = settling(settled)
            else:
                heals = review.heals(settled_too=settled_too)
                if folder and paths:
                    heals = [heal for heal in heals if heal.file in folder.checks]
                document = reviewing.show_heals(review, heals, output, _HOW_TO_SETTLE)
        finally:
            # After a refusal too, which may be that somebody else has settled them.
            reviewing.sync_files(review, output)
    if as_json:
        print_json(document)


def _settle(review: "Review", action: "HealAction", names: list[str]) -> "Settled":
    from checkfarm_client import LabRefused

    try:
        return review.settle(action, names)
    except LabRefused as error:
        if error.status == 404 and review.branch is not None:
            raise CheckfarmError(f"{error} For other branches, add --all-branches.") from error
        raise


def _is_check_path(name: str) -> bool:
    from checkfarm_core.checks.project import is_check_file

    # Unlike pathlib's, it does not raise for a name that is too long to be a file's.
    return is_check_file(name) and os.path.isfile(name)  # noqa: PTH113


def _from_root(name: str, root: Path) -> str:
    if not _is_check_path(name):
        return name
    return (Path(name).parent.resolve() / Path(name).name).relative_to(root).as_posix()
