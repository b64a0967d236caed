"""`gate_note` and `gate`: remember an agent's edits, and answer its Stop hook."""

from pathlib import Path

from checkfarm import environment
from checkfarm.mcp import arguments
from checkfarm.mcp.answers import Answer
from checkfarm.mcp.context import Context
from checkfarm.mcp.gate_run import GateRun
from checkfarm_client.folder import marked_root
from checkfarm_client.gate.replies import Findings, reply
from checkfarm_client.gate.sessions import Sessions
from checkfarm_client.impact.diffing import diff_of


def gate_note(context: Context, given: arguments.Note) -> Answer:
    """A folder is where a shell is about to run: git will say what that changed."""
    if (path := Path(given.file_path)).is_dir():
        file, root = None, marked_root(path.resolve()) or marked_root(context.folder)
    else:
        file = path.parent.resolve() / path.name
        root = marked_root(file.parent) or _sharing_a_repository(context, file)
    if root:
        with _sessions().editing(given.session_id) as session:
            session.note(root, file)
    return Answer()


def gate(context: Context, given: arguments.Stop) -> Answer:
    if not (watches := _sessions().read(given.session_id).watches):
        return Answer()
    found, idle = Findings(), {root for root, watch in watches.items() if watch.is_idle()}
    for root, watch in watches.items():
        if root not in idle:
            GateRun(context, watch, found).everything()
    with _sessions().editing(given.session_id) as session:
        for root, watch in watches.items():
            # Notes may have come in meanwhile.
            latest = session.watches.pop(root, watch)
            if root not in idle or latest.noted != watch.noted:
                watch.noted |= latest.noted
                session.watches[root] = watch
        returns = session.returns if given.stop_hook_active in (True, "true") else 0
        session.returns = returns + found.sends_back(returns)
    return Answer(reply(found, returns))


def _sessions() -> Sessions:
    return Sessions(environment.home() / "gate")


def _sharing_a_repository(context: Context, file: Path) -> Path | None:
    """An app's packages often lie beside its project, not in it."""
    root = marked_root(context.folder)
    return root if root and file.is_relative_to(diff_of(root, []).top) else None
