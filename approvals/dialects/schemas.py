"""Holds a reply to its JSON Schema. LangGraph enforces only schemas that are Python types."""

from functools import lru_cache
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, validators
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from referencing import Registry
from referencing.exceptions import Unresolvable

from approvals import masks, values
from approvals.errors import Invalid


@lru_cache(maxsize=256)
def _validator(stored: str) -> Validator:
    """Checking a schema takes far longer than checking a reply against it."""
    schema = values.loads(stored)
    kind = validators.validator_for(schema, default=Draft202012Validator)
    kind.check_schema(schema)
    # With a registry of its own, jsonschema fetches no remote "$ref".
    return kind(schema, registry=Registry(), format_checker=kind.FORMAT_CHECKER)


def enforce(schema: dict[str, Any] | None, reply: Any) -> None:
    if schema is None:
        return
    try:
        validator = _validator(values.dumps(schema))
        errors = list(validator.iter_errors(values.to_json(values.plain(reply), decimal=float)))
    except (SchemaError, Unresolvable, RecursionError) as flaw:
        cause = getattr(flaw, "message", flaw)
        raise Invalid(f"The graph's own schema cannot be checked: {cause}.") from None
    for error in (best_match([error]) for error in errors):
        if error.instance != masks.MASKED:  # The graph gets the real value back.
            field = ".".join(map(str, error.absolute_path))
            raise Invalid(f"{field or 'The reply'}: {error.message[:300]}.", field=field)
