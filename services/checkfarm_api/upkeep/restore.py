"""Fills an empty lab from a backup. The rows come last and all at once, or not at all."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

from alembic import command
from pydantic import ValidationError
from sqlalchemy import Connection, Table, func, insert, select, text

from checkfarm_api.blobs.service import blob_key
from checkfarm_api.errors import StoreDown
from checkfarm_api.lab import Lab
from checkfarm_api.store.columns import Moment
from checkfarm_api.store.database import lock
from checkfarm_api.store.migrate import alembic_config, explained, require_known
from checkfarm_api.upkeep import archive
from checkfarm_api.upkeep.archive import Manifest
from checkfarm_core.builds import file_sha256
from checkfarm_core.errors import CheckfarmError

_PATIENCE_SECONDS = 45
# A lab fills these merely by starting, and by someone's signing in or being refused.
_NOT_DATA = ("pulses", "chores", "workers", "devices", "pools", "audit", "sessions")


def restore(lab: Lab, folder: Path) -> Manifest:
    manifest = _read_manifest(folder)
    with explained(lab.database):
        with lab.database.reading() as db:
            require_known(db.connection(), manifest.revision, "The backup")
            _require_empty(db.connection())
        _verify(folder, manifest)
        lab.blobs.prepare()
        with ThreadPoolExecutor(8) as pool:
            for rows in archive.rows_of(folder, "blobs"):
                list(pool.map(lambda row: _put_blob(lab, folder, row), rows))
        with lab.database.writing() as db:
            lock(db, "migrate")
            _load(db.connection(), folder, manifest)
    return manifest


def _read_manifest(folder: Path) -> Manifest:
    try:
        return Manifest.model_validate_json(archive.manifest_path(folder).read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValidationError):
        raise CheckfarmError(
            f"{folder} has no readable manifest.json, so it is not a finished backup. "
            "Name a folder that `checkfarm backup` wrote."
        ) from None


def _require_empty(connection: Connection) -> None:
    for name, table in archive.stored_tables(connection).items():
        if name not in _NOT_DATA and connection.execute(select(table).limit(1)).first():
            raise CheckfarmError(
                f"This lab already has {name}, and a restore overwrites nothing. "
                "Point CHECKFARM_DATABASE_URL, or else CHECKFARM_HOME, at a new one."
            )


def _verify(folder: Path, manifest: Manifest) -> None:
    def require_whole(path: Path, sha: str) -> None:
        if not path.is_file() or file_sha256(path) != sha:
            raise CheckfarmError(
                f"{path} is missing, or has changed since the backup. Nothing was restored. "
                "Copy the backup again, or use another."
            )

    for name, facts in manifest.tables.items():
        require_whole(archive.table_path(folder, name), facts.sha256)
    for rows in archive.rows_of(folder, "blobs"):
        for row in rows:
            require_whole(archive.blob_path(folder, row["sha256"]), row["sha256"])


def _put_blob(lab: Lab, folder: Path, row: archive.Values) -> None:
    """A store that has just started may refuse its first writes, and a restore is long to redo."""
    give_up = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            with archive.blob_path(folder, row["sha256"]).open("rb") as content:
                return lab.blobs.put(blob_key(row["project"], row["sha256"]), content)
        except StoreDown:
            if time.monotonic() > give_up:
                raise
            time.sleep(1)


def _load(connection: Connection, folder: Path, manifest: Manifest) -> None:
    """Into the schema that the backup had, which the migrations then bring up to date."""
    _require_empty(connection)
    for table in reversed(archive.stored_tables(connection).values()):
        table.drop(connection)
    connection.execute(text("DROP TABLE IF EXISTS alembic_version"))
    command.upgrade(alembic_config(connection), manifest.revision)
    tables = archive.stored_tables(connection)
    if unlisted := tables.keys() - manifest.tables.keys():
        raise CheckfarmError(f"The backup lacks the table {min(unlisted)}. Nothing was restored.")
    for table in tables.values():
        _load_table(connection, table, folder)
    command.upgrade(alembic_config(connection), "head")


def _load_table(connection: Connection, table: Table, folder: Path) -> None:
    moments = [column.name for column in table.columns if isinstance(column.type, Moment)]
    for rows in archive.rows_of(folder, table.name):
        for row in rows:
            row |= {name: datetime.fromisoformat(row[name]) for name in moments if row[name]}
        connection.execute(insert(table), rows)
    serial = table.autoincrement_column
    if connection.dialect.name == "postgresql" and serial is not None:
        sequence = func.pg_get_serial_sequence(table.name, serial.name)
        connection.execute(select(func.setval(sequence, func.max(serial))))
