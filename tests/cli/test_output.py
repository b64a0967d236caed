from checkfarm import output
from tests.e2e.support import eventually


def test_only_slow_work_is_announced_and_never_on_stdout(monkeypatch, capsys):
    with output.if_slow("Quick"):
        pass
    monkeypatch.setattr(output, "_SLOW_SECONDS", 0)
    with output.if_slow("Packing"):
        printed = eventually(lambda: any(said := capsys.readouterr()) and said)
    assert printed == ("", "Packing\n")
