"""The lab's devices, as a command and a tool list them."""

from typing import TYPE_CHECKING, Any

from checkfarm import environment
from checkfarm.output import Output

if TYPE_CHECKING:
    from checkfarm_core.wire.workers import LabDevice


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
