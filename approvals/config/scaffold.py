"""A first reviewdash.toml."""

import json
import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from approvals.errors import ConfigError

HEADER = "# Which graphs reviewdash resumes, and with what. `reviewdash check` tests this file.\n"
ENV_FILE = "\n# Variables that the graphs need. Those that are already set win.\nenv_file = {}\n"
GRAPH = """
[graphs.{key}]
path = {path}

# Claims the threads that your program pauses, by the start of their ids. "" claims them all.
# A thread whose config metadata has graph_id = {name} is claimed without this.
{claim}

# What interrupt() returns. Leave these out for LangChain's middleware, Agent Inbox payloads
# and interrupts with a response_schema. Without them, reviewers can only type a reply.
# approve = {{ approved = true, note = "$note", amount = "$payload.amount" }}
# reject = {{ approved = false, note = "$note" }}
# editable = ["amount"]

# What a checkpoint does not keep, if your graph needs it.
# context = "app.py:make_context"
# store = "app.py:store"

# deadline = "7d"
# on_deadline = "reject"

# Set this only if every node may safely run twice. A run then goes on unasked after a crash.
# idempotent = true
"""


class Entry(BaseModel):
    path: str


class LangGraphJson(BaseModel):
    graphs: dict[str, str | Entry] = {}
    env: Any = None  # A file's name, or the variables themselves.

    @property
    def python_graphs(self) -> dict[str, str]:
        """Those in JavaScript run elsewhere, and need a `url` or a `callback`."""
        sources = {n: one if isinstance(one, str) else one.path for n, one in self.graphs.items()}
        return {
            name: source.removeprefix("./")
            for name, source in sources.items()
            if not re.search(r"\.[cm]?[jt]s(:|$)", source)
        }


def write(path: Path) -> list[str]:
    """Return the names of the graphs that were found."""
    declared = _declared(path.with_name("langgraph.json"))
    graphs = declared.python_graphs
    env_file = ENV_FILE.format(_quoted(declared.env)) if isinstance(declared.env, str) else ""
    tables = [_table(name, source, only=len(graphs) == 1) for name, source in graphs.items()]
    example = re.sub(r"(?m)^(?=[^#\n])", "# ", _table("my_graph", "agent.py:graph", only=True))
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(HEADER + env_file + ("".join(tables) or example))
    except FileExistsError:
        raise ConfigError(f"{path.name} already exists, and was left as it is.") from None
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error.strerror}.") from None
    return list(graphs)


def _declared(path: Path) -> LangGraphJson:
    if not path.exists():
        return LangGraphJson()
    try:
        return LangGraphJson.model_validate(json.loads(path.read_bytes()))
    except ValidationError:
        raise ConfigError(f'In {path.name}, "graphs" must map each name to a path.') from None
    except ValueError as error:
        raise ConfigError(f"{path.name} is not valid JSON: {error}.") from None


def _table(name: str, source: str, *, only: bool) -> str:
    return GRAPH.format(
        key=name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _quoted(name),
        name=_quoted(name),
        path=_quoted(source),
        claim='thread_prefix = ""' if only else f"# thread_prefix = {_quoted(name + '-')}",
    )


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
