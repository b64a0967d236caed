import pytest

from checkfarm_api.settings import LabSettings
from tests.api.support import ADMIN, WORKER, serving
from tests.pr.conftest import xcode  # noqa: F401


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("CHECKFARM_HOME", str(tmp_path / "home"))


@pytest.fixture
def shared(tmp_path, monkeypatch):
    """A lab that CHECKFARM_SERVER names, whose workers a test drives by hand."""
    settings = LabSettings(home=tmp_path / "lab", admin_token=ADMIN, worker_token=WORKER)
    with serving(settings) as lab:
        monkeypatch.setenv("CHECKFARM_SERVER", lab.url)
        monkeypatch.setenv("CHECKFARM_TOKEN", ADMIN)
        yield lab
