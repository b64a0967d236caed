"""`checkfarm devices`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from checkfarm import environment
from checkfarm.output import JsonFlag, Output, print_json
from checkfarm_core.errors import CheckfarmError

if TYPE_CHECKING:
    from checkfarm_core.wire.workers import LabDevice

devices_app = typer.Typer(rich_markup_mode=None)

_Name = Annotated[
    str, typer.Argument(metavar="NAME", help="A worker, WORKER/KEY, or an iPhone's name or UDID.")
]


@devices_app.callback(invoke_without_command=True)
def devices_command(context: typer.Context, as_json: JsonFlag = False) -> None:
    """List the shared lab's devices, or those that the embedded lab can start."""
    if context.invoked_subcommand is None:
        _show(lab_devices(), as_json)
    elif as_json:
        raise CheckfarmError(f"Put --json after `{context.invoked_subcommand}`.")


@devices_app.command("drain")
def drain_command(name: _Name, as_json: JsonFlag = False) -> None:
    """Give it no more tasks. What is running finishes."""
    _set_drained(name, True, as_json)


@devices_app.command("restore")
def restore_command(name: _Name, as_json: JsonFlag = False) -> None:
    """Put it back into service."""
    _set_drained(name, False, as_json)


def _set_drained(name: str, drained: bool, as_json: bool) -> None:
    with environment.shared_lab("Draining or restoring a device") as lab:
        _show(lab.drain(name) if drained else lab.restore(name), as_json)


def _show(devices: list["LabDevice"], as_json: bool) -> None:
    if as_json:
        print_json(devices_document(devices))
    else:
        show_devices(devices, Output())


def devices_document(devices: list["LabDevice"]) -> dict[str, Any]:
    return {"devices": [d.model_dump(mode="json") | {"health": d.health} for d in devices]}


def show_devices(devices: list["LabDevice"], output: Output) -> None:
    if not devices:
        output.line("The lab has no devices. Start a worker with `checkfarm worker`.")
    width = max((len(device.name) for device in devices), default=0)
    for device in devices:
        facts = [
            ", ".join(f'"{name}"' for name in device.names),
            ("pooled" + " (not booted)" * (not device.booted)) * device.pooled,
            f"labels: {', '.join(device.labels)}" * bool(device.labels),
        ]
        output.line(
            f"{device.name:{width}}  {device.kind:9}  {device.health:8}  ",
            f"{device.worker}/{device.key}",
            *((f"  {fact}", "dim") for fact in facts if fact),
        )
        if device.problem:
            output.line("  ", (device.problem, "yellow"))


def lab_devices() -> list["LabDevice"]:
    if environment.setting("SERVER"):
        with environment.shared_lab("This") as lab:
            return lab.devices()

    from checkfarm.slots import startable_devices
    from checkfarm_core.wire.workers import LabDevice

    return [
        LabDevice(**device.model_dump(), worker="embedded", online=True, busy=False)
        for device in startable_devices()
    ]
