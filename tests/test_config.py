"""reviewdash.toml: what it accepts, and how it says what is wrong."""

import json
import re

import pytest

from approvals import config
from approvals.config import scaffold
from approvals.errors import ConfigError

GRAPH = '[graphs.a]\npath = "a.py:graph"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[graphs.a", "not valid TOML"),
        ("[graph.a]", "'graph' is unknown: the nearest known one is 'graphs'"),
        (
            GRAPH + "aprove = 1",
            "in graphs.a, the key 'aprove' is unknown: the nearest known one is 'approve'",
        ),
        (GRAPH + "[[graphs.a.rules]]\nGroup = 'x'", "in graphs.a.rules[1], the key 'Group'"),
        ("[graphs.a]\npath = 'a.py'", 'should read "file.py:name"'),
        (GRAPH + "deadline = '7d'", "deadline needs on_deadline"),
        (GRAPH + "deadline = 7\non_deadline = 'reject'", "7 is not a duration"),
        (GRAPH + "deadline = '7d'\non_deadline = 'escalate'", "needs escalate_to"),
        (GRAPH + "idempotent = 'no'", "in graphs.a.idempotent"),
        (GRAPH + "approve = 'yes'\neditable = ['amount']", "an edit would never reach the graph"),
        (GRAPH + "approve = { note = '$notes' }", "'$notes' is none of"),
        (GRAPH + "approve = 'x'\nreject = 'x'", "the same reply"),
        (GRAPH + "reject = 'x'\nnodes.b.approve = 'x'", "the same reply"),
        (GRAPH + "[[graphs.a.rules]]\nwhen = { amount__gte = '1,000' }", "needs a number"),
        (
            GRAPH + "mask = ['iban']\n[[graphs.a.rules]]\nwhen = { to__iban = 'x' }",
            "'iban' is masked",
        ),
        (
            GRAPH + "thread_prefix = ''\n" + GRAPH.replace(".a]", ".b]") + "thread_prefix = ''",
            "same thread_prefix",
        ),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        config.parse(text)


def test_a_file_that_windows_saved_reads_the_same(settings, tmp_path):
    settings.REVIEWDASH_CONFIG = tmp_path / "saved.toml"
    text = GRAPH + "deadline = ' 7 D'\non_deadline = 'escalate'\nescalate_to = 'Finance '"
    settings.REVIEWDASH_CONFIG.write_text(text, encoding="utf-8-sig", newline="\r\n")
    graph = config.current().graph("a")
    assert (graph.deadline.days, graph.escalate_to) == (7, "finance")


def test_init_takes_the_python_graphs_of_langgraph_json(tmp_path):
    graphs = {"my agent": "./src/a.py:graph", "b": {"path": "pkg.b:make"}, "c": "./c.ts:graph"}
    (tmp_path / "langgraph.json").write_text(json.dumps({"graphs": graphs}))
    scaffold.write(tmp_path / "reviewdash.toml")
    written = config.parse((tmp_path / "reviewdash.toml").read_text())
    paths = {name: graph.path for name, graph in written.graphs.items()}
    assert paths == {"my agent": "src/a.py:graph", "b": "pkg.b:make"}


def test_init_writes_a_valid_file_and_never_overwrites_one(tmp_path):
    path = tmp_path / "reviewdash.toml"
    scaffold.write(path)
    assert config.parse(path.read_text()).graphs == {}
    uncommented = re.sub(r"(?m)^# (?=\[|\w+ = )", "", path.read_text())
    assert config.parse(uncommented).graph("my_graph").editable == ["amount"]
    with pytest.raises(ConfigError, match="already exists"):
        scaffold.write(path)
