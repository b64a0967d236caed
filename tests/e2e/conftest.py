import pytest

from tests.e2e.support import Shell


@pytest.fixture
def shell(tmp_path):
    with Shell(tmp_path / "shell") as started:
        yield started


@pytest.fixture
def checkfarm(checkfarm, caplog):
    """Like a real process, it may show no traceback. Here its log goes to `caplog`."""

    def call(*arguments):
        done = checkfarm(*arguments)
        assert "Traceback" not in done.said + caplog.text
        return done

    return call
