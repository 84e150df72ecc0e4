"""Holds a reply to its JSON Schema. LangGraph enforces only schemas that are Python types."""

from typing import Any

from jsonschema import Draft202012Validator, SchemaError, validators
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.exceptions import Unresolvable

from approvals import masks, values
from approvals.errors import Invalid


def enforce(schema: dict[str, Any] | None, reply: Any) -> None:
    if schema is None:
        return
    kind = validators.validator_for(schema, default=Draft202012Validator)
    # With a registry of its own, jsonschema fetches no remote "$ref".
    validator = kind(schema, registry=Registry(), format_checker=kind.FORMAT_CHECKER)
    try:
        kind.check_schema(schema)
        errors = list(validator.iter_errors(values.to_json(values.plain(reply), decimal=float)))
    except (SchemaError, Unresolvable, RecursionError) as flaw:
        cause = getattr(flaw, "message", flaw)
        raise Invalid(f"The graph's own schema cannot be checked: {cause}.") from None
    for error in (best_match([error]) for error in errors):
        if error.instance != masks.MASKED:  # The graph gets the real value back.
            field = ".".join(map(str, error.absolute_path))
            raise Invalid(f"{field or 'The reply'}: {error.message[:300]}.", field=field)
