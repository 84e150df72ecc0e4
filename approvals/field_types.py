"""Which type an edit must have, where a whole number alone does not tell."""

from collections.abc import Iterable, Iterator
from typing import Any

from approvals import config
from approvals.dialects import batched, per_call
from approvals.edits import Number
from approvals.models import Approval

Schema = dict[str, Any]


def like(approval: Approval, name: str) -> Any:
    """The field as it was asked, with a `Number` for each whole number that takes a fraction."""
    graph = config.current().graphs.get(approval.graph)
    is_json = graph is not None and not graph.path  # JavaScript writes 420.00 as 420.
    root, path = _tool_schema(approval)

    def loosened(value: Any, schemas: list[Any]) -> Any:
        options = list(_options(schemas, root))
        if isinstance(value, dict):
            return {key: loosened(item, _members(options, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [loosened(item, [one.get("items") for one in options]) for item in value]
        if type(value) is int and (is_json or any(map(_says_number, options))):
            return Number(value)
        return value

    schemas = [root]
    for key in (*path, name):
        schemas = _members(_options(schemas, root), key)
    return loosened(approval.fields[name], schemas)


def _tool_schema(approval: Approval) -> tuple[Schema | None, tuple[str, ...]]:
    """The schema that describes a call's arguments, and where in it they stand."""
    interrupt = approval.interrupt
    if interrupt.dialect == per_call.NAME:
        return interrupt.schema, ("edited_action", "args")
    return batched.args_schema(interrupt.payload, approval.position), ()


def _members(options: Iterable[Schema], key: str) -> list[Any]:
    return [_part(one.get("properties"), key) for one in options]


def _options(schemas: list[Any], root: Any) -> Iterator[Schema]:
    """Each schema that a value may follow, once, through unions and pydantic's references."""
    waiting, met = list(schemas), set()
    while waiting:
        if isinstance(schema := waiting.pop(), dict) and id(schema) not in met:
            met.add(id(schema))
            yield schema
            reference = str(schema.get("$ref")).removeprefix("#/$defs/")
            waiting.append(_part(_part(root, "$defs"), reference))
            for union in map(schema.get, ("anyOf", "oneOf")):
                waiting += union if isinstance(union, list) else []


def _part(schema: Any, key: str) -> Any:
    return schema.get(key) if isinstance(schema, dict) else None


def _says_number(schema: Schema) -> bool:
    kinds = schema.get("type")
    return "number" in (kinds if isinstance(kinds, list) else [kinds])
