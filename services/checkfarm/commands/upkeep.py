"""`checkfarm prune`, `backup` and `restore`, which work on the lab's stores themselves."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from checkfarm import environment
from checkfarm.output import JsonFlag, Output, counted, print_json
from checkfarm_core.errors import CheckfarmError

if TYPE_CHECKING:
    from checkfarm_api.lab import Lab
    from checkfarm_api.upkeep.archive import Manifest

_Folder = Annotated[Path, typer.Argument(metavar="DIR")]


def prune_command(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count, and remove nothing.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Remove what is past its retention now. A server does this every hour."""
    with _stores("prune") as lab:
        from checkfarm_api.operating import Operator
        from checkfarm_api.store.migrate import migrate
        from checkfarm_api.upkeep.chores import prune

        migrate(lab.database, lab.settings)
        if dry_run:
            pruned = prune(lab, dry_run=True)
        else:
            with Operator(lab.database).audited("prune"):
                pruned = prune(lab)
    Output(as_json).line(
        f"{'Would remove' if dry_run else 'Removed'} the frames and events of "
        f"{counted(pruned.suites, 'suite')}, {counted(pruned.blobs, 'blob')} "
        f"({pruned.bytes / 2**20:,.1f} MB) and {counted(pruned.uploads, 'abandoned upload')}."
    )
    if as_json:
        print_json(asdict(pruned) | {"dry_run": dry_run})


def backup_command(folder: _Folder, as_json: JsonFlag = False) -> None:
    """Copy the database and the blobs to a new folder. The lab may be running."""
    with _stores("backup") as lab:
        from checkfarm_api.operating import Operator
        from checkfarm_api.upkeep.backup import back_up

        manifest = back_up(lab, folder)
        if "audit" in manifest.tables:
            Operator(lab.database).did("backup", str(folder.absolute()))
    key = "CHECKFARM_SECRET_KEY" if lab.settings.secret_key else lab.settings.home / "secret.key"
    output = Output(as_json)
    output.line(f"Backed up {_contents(manifest)} to {folder}.")
    output.line(f"The secret key is not in it. Keep {key} safe, apart from the backup.")
    if as_json:
        print_json(manifest.model_dump(mode="json"))


def restore_command(folder: _Folder, as_json: JsonFlag = False) -> None:
    """Fill a lab that has no data from a backup. Stop its servers first."""
    with _stores("restore") as lab:
        from checkfarm_api.operating import Operator
        from checkfarm_api.upkeep.archive import key_check
        from checkfarm_api.upkeep.restore import restore

        manifest = restore(lab, folder)
        Operator(lab.database).did("restore", str(folder.absolute()))
    output, same_key = Output(as_json), key_check(lab) == manifest.key_check
    output.line(f"Restored {_contents(manifest)}, as of {manifest.made_at:%Y-%m-%d %H:%M} UTC.")
    if (tokens := manifest.tables.get("tokens")) and tokens.rows:
        output.line("A token that was revoked since then works again: see `checkfarm token list`.")
    if not same_key:
        output.line(
            "This lab has another secret key, and cannot read the restored secrets. Before you "
            "start the server, set CHECKFARM_SECRET_KEY to the old key, which may be in the old "
            "home's secret.key. If it is lost, set the secrets again and resubmit open suites."
        )
    if as_json:
        print_json(manifest.model_dump(mode="json") | {"same_key": same_key})


@contextmanager
def _stores(command: str) -> Iterator["Lab"]:
    # It would otherwise act on this machine's embedded lab, and seem to have worked.
    if environment.setting("SERVER") and not environment.setting("DATABASE_URL"):
        raise CheckfarmError(
            f"`checkfarm {command}` needs the lab's database, and cannot go through "
            "CHECKFARM_SERVER. Run it with the server's settings, and without that one."
        )
    settings = environment.lab_settings()
    from checkfarm_api.lab import Lab

    lab = Lab(settings)
    try:
        yield lab
    finally:
        lab.database.engine.dispose()


def _contents(manifest: "Manifest") -> str:
    rows = counted(sum(table.rows for table in manifest.tables.values()), "row")
    return f"{rows} and {counted(manifest.blobs, 'blob')} ({manifest.bytes / 2**20:,.1f} MB)"
