"""What whoever started the server has allowed, and what its tools share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from checkfarm.mcp.jobs import Jobs
from checkfarm_client.folder import marked_root
from checkfarm_core.errors import CheckfarmError
from checkfarm_core.text import fold


@dataclass(frozen=True)
class Context:
    folder: Path
    phones: Sequence[str] = ()
    testflight: Sequence[str] = ()
    # For calls that name none.
    sims: Sequence[str] = ()
    scheme: str | None = None
    jobs: Jobs = field(default_factory=Jobs)

    def place(self, path: str | None) -> Path:
        """A call's `path`, or else the server's project."""
        if path:
            return Path(path)
        if root := marked_root(self.folder):
            return root
        raise CheckfarmError(
            f"The server started in {self.folder}, which is in no project. "
            "Pass `path`: the folder that holds .mobster."
        )

    def places(self, path: str | None) -> list[Path]:
        """For tools that a shared lab can answer with no checkout."""
        return [self.place(path)] if path or marked_root(self.folder) else []

    def allows(self, names: Sequence[str]) -> bool:
        return any(fold(name) in map(fold, self.phones) for name in names)

    def require_allowed(self, device: str | None, testflight: str | None) -> None:
        ask = "Only the user can allow it, by starting `checkfarm mcp` with"
        if device and not self.allows([device]):
            raise CheckfarmError(f'`device` "{device}" is not allowed. {ask} --allow-device NAME.')
        if testflight and testflight not in self.testflight:
            raise CheckfarmError(
                f'`testflight` "{testflight}" is not allowed. {ask} --allow-testflight BUNDLE.'
            )
