"""The sample app as a git repository, and an Xcode that builds it."""

import contextlib
import os
import shutil
import subprocess

from checkfarm_virtual import VirtualMac
from tests.e2e.support import ROOT, SECRETS

_GIT_ENV = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{who}_NAME": "Test" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "test@example.test" for who in ("AUTHOR", "COMMITTER")},
}


def git(root, *arguments):
    command, env = ["git", *map(str, arguments)], os.environ | _GIT_ENV
    done = subprocess.run(command, cwd=root, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit(root, message="Change"):
    git(root, "add", "--all")
    git(root, "commit", "--quiet", "--allow-empty", "--message", message)
    return git(root, "rev-parse", "HEAD")


def copy_sample(root, matrix=False):
    """Without `matrix`, a check is one task, not six."""
    ignored = ["test-results", "build", *([] if matrix else ["matrix.yaml"])]
    shutil.copytree(ROOT / "examples/pantry", root, ignore=shutil.ignore_patterns(*ignored))
    return root


def sample_repository(root, matrix=False, branch=None):
    """On `main`, or on a new `branch` from it. Its origin is `<root>.git`."""
    copy_sample(root, matrix)
    origin = root.with_name(f"{root.name}.git")
    git(root, "init", "--quiet", "--initial-branch", "main")
    commit(root, "Add Pantry")
    git(root, "clone", "--quiet", "--bare", root, origin)
    git(root, "remote", "add", "origin", origin)
    git(root, "fetch", "--quiet", "origin")
    if branch:
        git(root, "switch", "--quiet", "--create", branch)
    return root


def edit(root, name, old, new):
    """In the app's one source file of that name, such as `Preferences.swift`."""
    (file,) = (root / "Pantry").rglob(name)
    text = file.read_text()
    assert old in text, f"{name} lacks {old}"
    file.write_text(text.replace(old, new))
    return file


@contextlib.contextmanager
def xcode_env(folder):
    """Variables under which `checkfarm pr` works on the sample, in this process or another.

    Of the virtual Mac's tools only `xcodebuild` is on the PATH, so the embedded lab starts plain
    virtual iPhones, and builds no WebDriverAgent.
    """
    (folder / "bin").mkdir(parents=True)
    with VirtualMac(folder / "mac") as mac:
        (folder / "bin/xcodebuild").symlink_to(mac.bin / "xcodebuild")
        yield {
            "PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "CHECKFARM_HOME": str(folder / "home"),
            **SECRETS,
        }
