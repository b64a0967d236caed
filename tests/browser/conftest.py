from tests.api.conftest import embedded_settings, small_lab  # noqa: F401
from tests.cli.conftest import checkfarm, project  # noqa: F401
