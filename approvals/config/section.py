"""What every table of the config shares."""

import difflib
from datetime import timedelta
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)

from approvals import durations

Duration = Annotated[timedelta, BeforeValidator(durations.parse), Field(gt=timedelta(0))]
GroupName = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                (nearest,) = difflib.get_close_matches(key.lower(), cls.model_fields, 1, 0)
                raise ValueError(
                    f"the key {key!r} is unknown: the nearest known one is {nearest!r}"
                )
        return table
