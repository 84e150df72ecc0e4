"""What belongs to one turn of a thread: its requester and its configurable values."""

from langgraph.types import Command, interrupt

from tests.support.lab import ask, in_turn


def test_new_input_on_a_paused_thread_brings_its_own_requester_and_a_resume_does_not(lab):
    lab.configure(in_turn(lambda state: [interrupt(n) for n in range(3)] and {}))
    thread_id = lab.elsewhere({"value": 1}, metadata={"requested_by": "first"})
    lab.discover()
    answer = Command(resume={lab.approval(thread_id).interrupt.key: "theirs"})
    lab.elsewhere(answer, thread_id, metadata={"requested_by": "resumer"})
    lab.discover()
    assert lab.thread(thread_id).requested_by == "first"
    lab.elsewhere({"value": 2}, thread_id, metadata={"requested_by": "second"})
    lab.discover()
    assert lab.thread(thread_id).requested_by == "second"


def test_configurable_scalars_are_given_back_at_each_resume(lab):
    def note_user(state, config):
        interrupt("ok?")
        return {"log": [config["configurable"].get("user_id")]}

    lab.configure(in_turn(note_user, in_turn(note_user)))
    lab.elsewhere({"value": 1}, "t-x", configurable={"thread_id": "t-x", "user_id": "u7"})
    lab.discover()
    lab.decide("t-x")
    lab.decide("t-x")
    assert set(lab.log("t-x")) == {"u7"}


def test_a_new_turn_inherits_no_configurable_value(lab):
    def note_user(state, config):
        return {"log": [config["configurable"].get("user_id")]}

    lab.configure(in_turn(note_user, ask))
    lab.elsewhere({"value": 1}, "t-x", configurable={"thread_id": "t-x", "user_id": "u7"})
    lab.discover()
    lab.decide("t-x")
    lab.start(thread_id="t-x", new_turn=True)
    assert lab.log("t-x") == ["u7", "yes", None]
