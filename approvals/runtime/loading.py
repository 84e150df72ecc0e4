"""Imports what the config points to: a graph, and what it needs that checkpoints do not keep."""

import ast
import asyncio
import importlib
import importlib.util
import inspect
import operator
import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager, AbstractContextManager, AsyncExitStack
from pathlib import Path
from types import ModuleType
from typing import Any

from langgraph.graph import StateGraph
from langgraph.pregel import Pregel

from approvals import config
from approvals.runtime import loop

Graph = Pregel[Any, Any, Any, Any]

# What factories open stays open for as long as the process lives.
_opened = AsyncExitStack()


def find(reference: str, folder: Path) -> Any:
    source, _, name = reference.rpartition(":")
    _add_to_path(folder)
    module = (
        _import_file(folder, source) if source.endswith(".py") else importlib.import_module(source)
    )
    return operator.attrgetter(name)(module)


def _add_to_path(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))


def _import_file(folder: Path, source: str) -> ModuleType:
    """Under the name that its own program knows it by, since checkpoints name classes by module."""
    file = (folder / source.replace("\\", "/")).resolve(strict=True)
    root = file.parent
    while (root / "__init__.py").exists():
        root = root.parent
    if _is_in_a_bare_package(file, root, folder):
        root = folder
    _add_to_path(root)
    for base in (root, folder):
        if file.is_relative_to(base):
            name = ".".join(file.relative_to(base).with_suffix("").parts).removesuffix(".__init__")
            if _origin(name) == file:
                return importlib.import_module(name)
    return _import_under_a_free_name(file)


def _is_in_a_bare_package(file: Path, root: Path, folder: Path) -> bool:
    """A folder with no __init__.py is still a package where the file's imports treat it as one."""
    if root == folder or not root.is_relative_to(folder):
        return False
    top, depth = root.relative_to(folder).parts[0], len(file.relative_to(root).parents)
    return any(
        node.level >= depth or (not node.level and str(node.module).partition(".")[0] == top)
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.ImportFrom)
    )


def _origin(name: str) -> Path | None:
    try:
        spec = importlib.util.find_spec(name)
    except (ModuleNotFoundError, ValueError):
        return None
    return Path(spec.origin).resolve() if spec and spec.origin else None


def _import_under_a_free_name(file: Path) -> ModuleType:
    """For a file such as approvals.py or email.py, whose own name is taken."""
    name = "_".join(file.with_suffix("").parts[1:]).replace(".", "_")
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec
        assert spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


async def provide(source: Any, offered: Mapping[str, Any]) -> Any:
    """The object itself, or what a function gives for those of `offered` that it names."""
    if not _is_factory(source):
        return source
    arguments = {name: offered[name] for name in parameters(source) if name in offered}
    made = await asyncio.to_thread(source, **arguments)
    return await made if inspect.isawaitable(made) else made


def parameters(source: Any) -> list[str]:
    return list(_signature(source))


def _signature(source: Any) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(source).parameters if _is_factory(source) else {}


def _is_factory(source: Any) -> bool:
    return isinstance(source, Callable) and not isinstance(source, Pregel)  # type: ignore[arg-type]


def build(reference: str, folder: Path) -> Any:
    """Something that is made once: a graph, a store or a serializer."""
    return loop.submit(_build(find(reference, folder))).result()


async def _build(source: Any) -> Any:
    made = await provide(source, _stand_ins(source))
    if _is_factory(source) and isinstance(made, AbstractAsyncContextManager):
        return await _opened.enter_async_context(made)
    if _is_factory(source) and isinstance(made, AbstractContextManager):
        return _opened.enter_context(made)
    return made


def _stand_ins(source: Any) -> dict[str, Any]:
    """A factory gets an empty config, and no checkpointer, since each run brings its own."""
    offered: dict[str, Any] = {}
    for name, parameter in _signature(source).items():
        if name == "config" or "RunnableConfig" in str(parameter.annotation):
            offered[name] = {"configurable": {}}
        elif name.endswith(("checkpointer", "saver")) and parameter.default is parameter.empty:
            offered[name] = None
    return offered


def _read_env_file() -> None:
    """What is already set wins. A missing file is no fault, since deployments seldom have it."""
    settings = config.current()
    if settings.env_file:
        from dotenv import load_dotenv

        load_dotenv(settings.folder / settings.env_file, encoding="utf-8-sig")


def build_graph(reference: str, folder: Path) -> Graph:
    _read_env_file()
    graph = build(reference, folder)
    if isinstance(graph, StateGraph):
        graph = graph.compile()
    if not isinstance(graph, Pregel):
        raise TypeError(f"it is a {type(graph).__name__}, not a graph or a function that gives one")
    return graph
