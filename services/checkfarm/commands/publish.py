"""`checkfarm publish`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from checkfarm import environment
from checkfarm.output import JsonFlag, Output, print_json
from checkfarm.schedules import show_schedules


def publish_command(
    app: Annotated[
        Path | None, Option(metavar="PATH", help="The build: a .app, or an archive of one.")
    ] = None,
    force: Annotated[
        bool, Option("--force", help="Even from another branch, or an older commit.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Give the shared lab the build, checks and schedules to run by the clock."""
    from checkfarm_client.folder import ProjectFolder
    from checkfarm_client.schedules import publish, schedule_document

    with environment.shared_lab("Publishing") as lab:
        published = publish(lab, ProjectFolder.find(), os.environ, app, force)
    show_schedules(published, Output(as_json))
    if as_json:
        print_json(schedule_document(published))
