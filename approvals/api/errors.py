"""Whatever goes wrong becomes JSON with one sentence in `detail`."""

import logging
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.core.exceptions import SuspiciousOperation
from django.db import OperationalError
from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed
from django.views.decorators.csrf import csrf_exempt
from ninja.errors import AuthenticationError, HttpError, ValidationError

from approvals.api.base import reply
from approvals.errors import ConfigError, Refusal

logger = logging.getLogger(__name__)
View = Callable[..., HttpResponse]


def refuse(detail: str, status: int) -> HttpResponse:
    response = reply({"detail": detail}, status)
    if status == 401:
        response["WWW-Authenticate"] = "Bearer"
    return response


def answer(request: HttpRequest, error: Any) -> HttpResponse:
    match error:
        case ConfigError():
            return refuse(str(error), 503)
        case Refusal():
            return refuse(str(error), error.status)
        case AuthenticationError():
            return refuse("Send a token as Authorization: Bearer TOKEN.", 401)
        case HttpError(__cause__=Exception() as cause):  # Ninja wraps what the parser raises.
            return answer(request, cause)
        case ValidationError():
            return refuse(_explain(error.errors), 422)
        case SuspiciousOperation():
            return refuse("The request has too many parameters, or is too large.", 413)
        case OperationalError():
            logger.warning("The database is unavailable: %s", error)
            return refuse("The database is unavailable, so try again shortly.", 503)
    logger.error("%s %r failed", request.method, request.path, exc_info=error)
    return refuse("Something went wrong on the server, whose log has the cause.", 500)


def _explain(flaws: list[dict[str, Any]]) -> str:
    # An unknown key comes first, because it is often the missing one misspelt.
    flaw = next((one for one in flaws if one["type"] == "extra_forbidden"), flaws[0])
    source, *path = flaw["loc"]
    name = ".".join(map(str, path[1:] if source == "body" else path[-1:]))[:100]
    if flaw["type"] == "extra_forbidden":
        return f"The key {name!r} is unknown."
    if flaw["type"] == "missing":
        return f"The key {name!r} is missing." if name else "The request needs a JSON body."
    message = flaw["msg"].removeprefix("Value error, ")
    return f"{name}: {message[0].lower()}{message[1:]}."


def with_json_405(view: View) -> View:
    @wraps(view)
    def wrapper(request: HttpRequest, **path: Any) -> HttpResponse:
        response = view(request, **path)
        if isinstance(response, HttpResponseNotAllowed):
            allowed = response["Allow"]
            response = refuse(f"This address takes only {allowed}.", 405)
            response["Allow"] = allowed
        return response

    return wrapper


@csrf_exempt
def no_such_address(request: HttpRequest) -> HttpResponse:
    return refuse("The API has no such address.", 404)
