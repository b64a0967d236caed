import pytest

from tests.pr.github import LocalGitHub
from tests.pr.support import xcode_env


@pytest.fixture
def xcode(tmp_path, monkeypatch):
    with xcode_env(tmp_path / "xcode") as variables:
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        yield variables


@pytest.fixture
def github():
    with LocalGitHub() as server:
        yield server
