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
def github(monkeypatch, tmp_path):
    # Each client would otherwise read every root certificate, for a server that has no TLS.
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    with LocalGitHub() as server:
        yield server
