"""Runs `xcrun simctl` on one simulator."""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from checkfarm_worker.engine.device import DeviceError
from checkfarm_worker.mac.tools import Argument, Tools, complaint

# Messages come in the Mac's language. The exit status is the error's code, modulo 256.
WRONG_STATE = 149
NO_SUCH_DEVICE = 148


@dataclass(frozen=True)
class Simctl:
    tools: Tools
    udid: str
    # The roots that it must trust.
    certificates: Sequence[Path] = ()

    def command(self, verb: str, *arguments: Argument) -> list[Argument]:
        return ["xcrun", "simctl", verb, self.udid, *arguments]

    def run(
        self, verb: str, *arguments: Argument, class_: str = "simulator", stdin: str = ""
    ) -> str:
        """What it printed. A failure is a DeviceError of `class_`, unless the device is down."""
        finished = self.attempt(verb, *arguments, stdin=stdin)
        if finished.returncode:
            is_down = finished.returncode in (WRONG_STATE, NO_SUCH_DEVICE)
            message = f"simctl {verb} failed on {self.udid}: {complaint(finished)}"
            raise DeviceError(message, "simulator" if is_down else class_)
        return finished.stdout.strip()

    def attempt(
        self, verb: str, *arguments: Argument, seconds: float | None = None, stdin: str = ""
    ) -> subprocess.CompletedProcess[str]:
        return self.tools.run(*self.command(verb, *arguments), seconds=seconds, stdin=stdin)

    def reset_keychain(self) -> None:
        """That also empties the trust store."""
        self.run("keychain", "reset")
        for certificate in self.certificates:
            self.run("keychain", "add-root-cert", certificate, class_="environment")

    def set_pasteboard(self, text: str) -> None:
        """From Xcode 27 `pbcopy` exits 0 and writes nothing (tddworks/baguette#84)."""

        def has_arrived() -> bool:
            return self.run("pbpaste", class_="environment") == text.strip()

        self.run("pbcopy", class_="environment", stdin=text)
        if has_arrived():
            return
        copy = ("xcrun", "devicectl", "device", "pasteboard", "copy", "--device", self.udid)
        self.tools.run(*copy, stdin=text)
        if not has_arrived():
            message = f"Neither simctl nor devicectl could set the pasteboard of {self.udid}."
            raise DeviceError(message, "environment")

    def container(self, bundle: str, kind: str) -> Path | None:
        """None when the app is not installed."""
        found = self.attempt("get_app_container", bundle, kind)
        if found.returncode in (WRONG_STATE, NO_SUCH_DEVICE):
            raise DeviceError(f"The simulator {self.udid} is down: {complaint(found)}", "simulator")
        return None if found.returncode else Path(found.stdout.strip())
