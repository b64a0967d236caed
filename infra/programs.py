"""Finds the servers' programs, and installs the missing ones with what the machine has."""

import fcntl
import os
import pwd
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any


class ServiceError(Exception):
    """Its message says what went wrong and what to do next."""


@dataclass(frozen=True)
class Program:
    command: str
    conda: str
    brew: str
    apt: str | None = None
    version_argument: str = "--version"
    refuses_root: bool = False


POSTGRES = Program("postgres", "postgresql", "postgresql@17", "postgresql", refuses_root=True)
REDIS = Program("redis-server", "redis-server", "redis", "redis-server")
SEAWEEDFS = Program("weed", "seaweedfs", "seaweedfs", version_argument="version")
COMPOSE = Program("docker-compose", "docker-compose", "docker-compose", "docker-compose", "version")
ACTIONLINT = Program("actionlint", "actionlint", "actionlint", version_argument="-version")


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def unprivileged() -> dict[str, Any]:
    """Arguments that make a subprocess of root run as nobody."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": [], "cwd": "/"}


def cache_folder() -> Path:
    if os.geteuid() == 0:
        # Postgres runs as another user, who cannot read root's home.
        return Path("/var/cache/checkfarm")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "checkfarm"


def find(program: Program) -> Path | None:
    """The first copy that runs, as the user who will run it."""
    identity = unprivileged() if program.refuses_root else {}
    paths = _candidates(program)
    return next((p for p in paths if runs([str(p), program.version_argument], **identity)), None)


def runs(command: list[str], **identity: Any) -> bool:
    try:
        subprocess.run(command, capture_output=True, check=True, timeout=60, **identity)
    except (OSError, subprocess.SubprocessError):
        return False
    return True


def find_or_install(program: Program) -> Path | None:
    if found := find(program):
        return found
    with one_install_at_a_time():
        if found := find(program):
            return found
        for installer, commands in _installers(program):
            say(f"Installing {program.command} with {installer}.")
            if all(map(succeeds, commands)) and (found := find(program)):
                return found
    return None


def require(program: Program) -> Path:
    if found := find_or_install(program):
        return found
    raise ServiceError(
        f"{program.command} is not on PATH, and micromamba, apt and Homebrew could not install "
        "it. Install it, or install micromamba, which needs no root."
    )


def find_servers() -> dict[str, Path]:
    """Postgres, Redis and an S3 server, installed first if need be."""
    servers = {"postgres": require(POSTGRES), "redis": require(REDIS)}
    if weed := find_or_install(SEAWEEDFS):
        return servers | {"weed": weed}
    say("No real S3 server could be had, so moto's imitation of one stands in.")
    return servers | {"moto": _require_moto()}


def _require_moto() -> Path:
    """An imitation of S3, in an environment of its own."""
    folder = cache_folder() / "moto"
    server = folder / "bin" / "moto_server"
    commands = (
        [sys.executable, "-m", "venv", str(folder)],
        [str(folder / "bin" / "pip"), "install", "--quiet", "moto[s3]", "flask", "flask-cors"],
    )
    with one_install_at_a_time():
        if not server.exists() and not all(map(succeeds, commands)):
            raise ServiceError("No S3 server could be installed. Put SeaweedFS's weed on PATH.")
    return server


@contextmanager
def one_install_at_a_time() -> Iterator[None]:
    cache_folder().mkdir(parents=True, exist_ok=True)
    with (cache_folder() / "install.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _candidates(program: Program) -> Iterator[Path]:
    if on_path := shutil.which(program.command):
        yield Path(on_path)
    if program is POSTGRES:
        yield from sorted(Path("/usr/lib/postgresql").glob("*/bin/postgres"), reverse=True)
    yield cache_folder() / program.conda / "bin" / program.command
    if brew := shutil.which("brew"):
        yield Path(brew).parent.parent / "opt" / program.brew / "bin" / program.command


def _installers(program: Program) -> Iterator[tuple[str, list[list[str]]]]:
    if shutil.which("micromamba"):
        prefix = str(cache_folder() / program.conda)
        channel = ["--override-channels", "--channel", "conda-forge"]
        create = ["micromamba", "create", "--yes", "--prefix", prefix, *channel, program.conda]
        # A download that fails once often comes the second time.
        yield from [("micromamba", [create])] * 2
    yield from installers_of(program.apt, [program.brew])


def installers_of(apt: str | None, brew: list[str]) -> Iterator[tuple[str, list[list[str]]]]:
    if apt and shutil.which("apt-get"):
        sudo = [] if os.geteuid() == 0 else ["sudo", "--non-interactive"]
        get = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "--yes"]
        yield "apt", [[*get, "update"], [*get, "install", "--no-install-recommends", apt]]
    if shutil.which("brew"):
        yield "Homebrew", [["brew", "install", *brew]]


def succeeds(command: list[str]) -> bool:
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, umask=0o022
        )
    except OSError as error:
        say(f"{command[0]} did not start: {error}")
        return False
    if done.returncode:
        say(f"`{' '.join(command)}` failed:\n{(done.stdout + done.stderr)[-2000:]}")
    return done.returncode == 0
