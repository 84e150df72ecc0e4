"""The `[[webhooks]]` tables, and the names of Slack channels."""

import re
from typing import Annotated

from pydantic import AfterValidator

from approvals.config.endpoints import Url, VariableName
from approvals.config.section import Section


def _require_channel(text: str) -> str:
    text = text.strip()
    if re.fullmatch(r"[CG][A-Z0-9]{8,}", text) and not text.isalpha():
        return text
    if not re.fullmatch(r"#?[\w.-]{1,80}", text):
        raise ValueError(f'{text!r} is no Slack channel: write "#name", or an id like "C0123ABCD"')
    return f"#{text.removeprefix('#').lower()}"


SlackChannel = Annotated[str, AfterValidator(_require_channel)]


class Webhook(Section):
    url: Url
    secret_env: VariableName
