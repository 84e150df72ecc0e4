"""reviewdash.toml, read once and checked in full."""

import tomllib
from functools import cache
from pathlib import Path

from django.conf import settings
from pydantic import PrivateAttr, ValidationError
from pydantic_core import ErrorDetails

from approvals.config.channels import Webhook
from approvals.config.graphs import GraphConfig
from approvals.config.replies import Replies
from approvals.config.rules import Condition, Rule
from approvals.config.section import Section
from approvals.config.sign_in import SignIn
from approvals.errors import ConfigError, Invalid

__all__ = ["Condition", "Config", "GraphConfig", "Replies", "Rule", "current", "parse"]


class Config(Section):
    graphs: dict[str, GraphConfig] = {}
    webhooks: list[Webhook] = []
    sign_in: SignIn = SignIn()
    triggers: bool = True
    env_file: str = ""

    _folder: Path = PrivateAttr(default_factory=Path.cwd)

    @property
    def folder(self) -> Path:
        """What the paths in the file are relative to."""
        return self._folder

    def graph(self, name: str) -> GraphConfig:
        if name not in self.graphs:
            known = f"The graphs are: {', '.join(self.graphs)}." if self.graphs else "It has none."
            raise Invalid(f"There is no graph {name!r} in the config. {known}", field="graph")
        return self.graphs[name]

    def claim(self, thread_id: str, graph_id: object = None) -> str:
        """The local graph that a thread from another program belongs to, or ""."""
        local = {name: graph for name, graph in self.graphs.items() if graph.path}
        if isinstance(graph_id, str) and graph_id in local:
            return graph_id
        claims = [
            (len(graph.thread_prefix), name)
            for name, graph in local.items()
            if graph.thread_prefix is not None and thread_id.startswith(graph.thread_prefix)
        ]
        return max(claims)[1] if claims else ""

    def model_post_init(self, context: object) -> None:
        owners: dict[str | None, str] = {}
        for name, graph in self.graphs.items():
            owner = owners.setdefault(graph.thread_prefix, name)
            if graph.thread_prefix is not None and owner != name:
                raise ValueError(f"the graphs {owner} and {name} have the same thread_prefix")


def current() -> Config:
    return _read(settings.REVIEWDASH_CONFIG)


@cache
def _read(path: Path) -> Config:
    try:
        config = parse(path.read_text(encoding="utf-8-sig"), name=path.name)
    except FileNotFoundError:
        if path != Path.cwd() / "reviewdash.toml":
            raise ConfigError(f"The config file {path} does not exist.") from None
        return Config()
    except UnicodeDecodeError:
        raise ConfigError(f"{path.name} is not UTF-8 text: save it as UTF-8.") from None
    except OSError as error:
        raise ConfigError(f"The config file {path} cannot be read: {error.strerror}.") from None
    config._folder = path.resolve().parent
    return config


def parse(text: str, *, name: str = "reviewdash.toml") -> Config:
    try:
        return Config.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{name} is not valid TOML: {error}.") from None
    except ValidationError as error:
        raise ConfigError(f"{name}: {'; '.join(map(_explain, error.errors()))}.") from None


def _explain(error: ErrorDetails) -> str:
    where = "".join(f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in error["loc"])[1:]
    message = error["msg"].removeprefix("Value error, ")
    return f"in {where}, {message[0].lower()}{message[1:]}" if where else message
