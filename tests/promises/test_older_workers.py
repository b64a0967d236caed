"""A worker of release 0.1.0 refuses a lease whose check has a key that it does not know."""

import json
from pathlib import Path

from checkfarm_core.checks.model import Check

# As that release sent it, with each key that it knows.
SENT = Path(__file__).parent / "check-0.1.0.json"


def test_a_check_that_uses_nothing_new_is_sent_as_that_release_sent_it():
    sent = json.loads(SENT.read_bytes())
    assert json.loads(Check.model_validate(sent).model_dump_json()) == sent
