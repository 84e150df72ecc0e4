import pytest

from approvals import config, jobs, worker
from approvals.errors import ConfigError
from approvals.models import Thread

URL, CALLBACK = 'url = "https://a.example"\n', 'callback = "https://a.example"\n'


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (CALLBACK, "callback needs secret_env"),
        (URL + 'path = "a.py:graph"', "both path and url"),
        (URL + 'secret_env = "S"', "secret_env goes with callback, not with url"),
        (URL + 'interrupt_before = ["pay"]', "interrupt_before goes with path"),
        (URL + 'configurable = "a.py:values"', "must be a table"),
        (URL + 'api_key_env = "lsv2_abc"', "not its value"),
        (CALLBACK + 'secret_env = "S"\nreporters = []', "at least 1 item"),
        ('url = "a.example"', "needs an address"),
    ],
)
def test_a_wrong_table_is_refused_with_its_cause(lines, cause):
    with pytest.raises(ConfigError, match=cause):
        config.parse(f"[graphs.main]\n{lines}")


def test_a_graph_elsewhere_has_slots_of_its_own(hosted):
    threads = [Thread(id="t", graph="main", status=status) for status in ("running", "paused")]
    (queue,) = {jobs.tend(thread)["queue_name"] for thread in threads}
    assert queue not in (jobs.RUNS, jobs.LOOKS)
    assert worker.slots(1)[queue] == 8
