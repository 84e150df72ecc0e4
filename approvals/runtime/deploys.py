"""What a checkpoint names that its graph no longer has. LangGraph would drop it and carry on."""

from collections.abc import Iterator

from approvals.runtime.levels import Level

EDGE, JOIN, SENDS = "branch:to:", "join:", "__pregel_tasks"

BEFORE_THIS_TURN = """
    SELECT checkpoint -> 'channel_versions' AS versions FROM checkpoints
    WHERE thread_id = %s AND checkpoint_ns = %s AND metadata ->> 'source' = 'input'
    ORDER BY checkpoint_id DESC LIMIT 1"""


def mismatch(level: Level) -> str:
    """Why the turn that is under way cannot go on in this graph, or ""."""
    where = f"the subgraph {' / '.join(level.path)}" if level.path else "the graph"
    node = next((name for name in _due(level) if name not in level.graph.nodes), "")
    if node or (level.task_writes and not level.state.tasks):
        node = f"the node {node}" if node else "a node"
        return f"The thread waits at {node}, which {where} no longer has. Was it renamed?"
    if not level.state.tasks:
        return ""
    stored = level.saved.checkpoint["channel_values"]
    written = [channel for _, channel, _ in level.task_writes]
    for name in (*_written_in_this_turn(level, _unknown(level)), *written):
        if name in level.graph.channels:
            continue
        if name.startswith(JOIN) and (name in written or _has_arrivals(stored[name])):
            sources, _, target = name.removeprefix(JOIN).rpartition(":")
            edge = f"from {sources.replace('+', ' and ')} to {target}"
            return f"The thread is partway along the edge {edge}, which {where} no longer has."
        if ":" not in name and not name.startswith("__"):
            return f"The thread's state has the field {name}, which {where} no longer has."
    return ""


def lost_fields(level: Level) -> list[str]:
    """A thread carries these for ever, also into turns that began after they were removed."""
    return [name for name in _unknown(level) if ":" not in name]


def _due(level: Level) -> Iterator[str]:
    """The nodes of this step, and those to which its finished tasks lead."""
    stored = level.saved.checkpoint["channel_values"]
    yield from (name.removeprefix(EDGE) for name in stored if name.startswith(EDGE))
    yield from (send.node for send in stored.get(SENDS, ()))
    for _, channel, value in level.task_writes:
        if channel == SENDS:
            yield value.node
        elif channel.startswith(EDGE):
            yield channel.removeprefix(EDGE)


def _unknown(level: Level) -> list[str]:
    stored = level.saved.checkpoint["channel_values"]
    return [name for name in stored if name not in level.graph.channels]


def _written_in_this_turn(level: Level, names: list[str]) -> list[str]:
    if not names:
        return []
    thread_id = level.state.config["configurable"]["thread_id"]
    found = level.saver.query(BEFORE_THIS_TURN, thread_id, level.namespace)
    before, now = found[0]["versions"] if found else {}, level.saved.checkpoint["channel_versions"]
    return [name for name in names if before.get(name) != now.get(name)]


def _has_arrivals(join: set[str] | list[set[str]]) -> bool:
    """The join of a deferred node keeps a flag behind its set."""
    return bool(join if isinstance(join, set) else join[0])
