"""What led to a tool call on an Agent Server."""

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from approvals import markup, values
from approvals.runtime import server_state
from approvals.runtime.server_api import ServerThread, State


def conversation(messages):
    thread = ServerThread(thread_id="t", status="interrupted", updated_at="2027-01-01T00:00:00Z")
    state = State(
        values={"messages": messages},
        tasks=[{"name": "review", "interrupts": [{"id": "i", "value": "ok?"}]}],
        checkpoint={"checkpoint_id": "c"},
    )
    (pause,) = server_state.snapshot(thread, state, None).pauses
    return pause.messages


def test_a_servers_messages_read_as_a_local_graphs_do():
    messages = [
        HumanMessage("Refund me", id="1"),
        AIMessage("", tool_calls=[{"name": "refund", "args": {"amount": 1}, "id": "call-1"}]),
        ToolMessage("Done", name="refund", tool_call_id="call-1"),
    ]
    remote = conversation([one.model_dump(mode="json") for one in messages])
    assert remote == values.plain(messages)
    assert "Calls <code>" in markup.render(remote)


def test_a_call_of_an_unknown_shape_is_kept_as_it_came():
    message = {"role": "assistant", "content": "", "tool_calls": [{"function": "refund"}]}
    assert conversation([message, "no message"]) == [message]
