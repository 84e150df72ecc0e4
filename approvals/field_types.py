"""Which type an edit must have, where a whole number alone does not tell."""

from collections.abc import Iterator
from typing import Any

from approvals import config
from approvals.dialects import batched
from approvals.edits import Number
from approvals.models import Approval

Schema = dict[str, Any]


def like(approval: Approval, name: str) -> Any:
    """The field as it was asked, with a `Number` for each whole number that takes a fraction."""
    graph = config.current().graphs.get(approval.graph)
    is_json = graph is not None and not graph.path  # JavaScript writes 420.00 as 420.
    root = batched.args_schema(approval.interrupt.payload, approval.position)

    def loosened(value: Any, schemas: list[Any]) -> Any:
        options = list(_options(schemas, root))
        if isinstance(value, dict):
            members = [_part(one, "properties") for one in options]
            return {k: loosened(v, [_part(one, k) for one in members]) for k, v in value.items()}
        if isinstance(value, list):
            return [loosened(item, [one.get("items") for one in options]) for item in value]
        if type(value) is int and (is_json or any(map(_says_number, options))):
            return Number(value)
        return value

    return loosened({name: approval.fields[name]}, [root])[name]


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
