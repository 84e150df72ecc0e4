"""What every router shares: the caller, the form of bodies and the form of replies."""

from typing import Annotated, Any

from django.http import HttpRequest, HttpResponse
from ninja import P, QueryEx
from ninja.parser import Parser
from ninja.security import HttpBearer
from pydantic import AfterValidator, BaseModel, ConfigDict

from approvals import documents, exact_json, waiting
from approvals.errors import Forbidden, Invalid
from approvals.models import User
from approvals.queries import tokens
from approvals.services.actors import Actor


class Call(HttpRequest):
    """A request whose token has been checked."""

    auth: Actor
    user: User


class Bearer(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Actor:
        user, read_only = tokens.holder(token.strip())
        if read_only and request.method != "GET":
            raise Forbidden("This token is read-only.")
        request.user = user
        return Actor.of(user, "api")


class ExactParser(Parser):
    def parse_body(self, request: HttpRequest) -> dict[str, Any]:
        body = exact_json.parse(request.body, "The body")
        if not isinstance(body, dict):
            raise Invalid("The body must be a JSON object.")
        return body


class Body(BaseModel):
    """A misspelt key is refused: dropping `edit` in silence would approve the old amount."""

    model_config = ConfigDict(extra="forbid", strict=True)


# Any JSON value in a body, with ordinary numbers.
Value = Annotated[Any, AfterValidator(exact_json.with_floats)]

Wait = QueryEx[
    float,
    P(
        ge=0,
        allow_inf_nan=False,
        description=f"Seconds to hold the reply until the thread is at rest, {waiting.LONGEST_WAIT}"
        " at most.",
    ),
]


class Error(BaseModel):
    detail: str


def errors(*statuses: int) -> dict[int, type[Error]]:
    """For an operation's `response`: its own refusals, and those that any call can meet."""
    return dict.fromkeys(sorted({401, 422, 503, *statuses}), Error)


def reply(document: Any, status: int = 200) -> HttpResponse:
    """Ninja passes a response through, so our own documents are not validated again."""
    return HttpResponse(documents.encode(document), "application/json", status)
