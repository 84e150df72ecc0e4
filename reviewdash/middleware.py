from collections.abc import Callable
from io import BytesIO

from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.db import Error, connection
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.urls import Resolver404, resolve

Handler = Callable[[HttpRequest], HttpResponseBase]


def health(get_response: Handler) -> Handler:
    """Answer /healthz ahead of the host and https checks, which a load balancer would fail."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if request.path_info != "/healthz":
            return get_response(request)
        try:
            with connection.cursor() as cursor:
                cursor.execute("SELECT 1")
        except Error:
            return _plain("The database is unreachable.", 503)
        return _plain("ok", 200)

    return middleware


def known_host(get_response: Handler) -> Handler:
    """Say why a request for another host name is refused, where Django gives a bare 400."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        try:
            request.get_host()
        except DisallowedHost:
            detail = "This host name is not the one in the site's REVIEWDASH_URL."
            return _refuse(request, detail, 400)
        return get_response(request)

    return middleware


def body_limit(get_response: Handler) -> Handler:
    """Refuse an oversized body without reading it all."""
    limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if "HTTP_TRANSFER_ENCODING" in request.META:
            _read_chunked_body(request, limit + 1)
        length = request.META.get("CONTENT_LENGTH") or ""
        if length.isdecimal() and int(length) > limit:
            return _refuse(request, f"The request's body is over {limit // 2**20} MB.", 413)
        return get_response(request)

    return middleware


def api_shortcut(get_response: Handler) -> Handler:
    """Take a call with a token straight to its view: it has no session, cookies or page."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if not (_is_api(request) and request.META.get("HTTP_AUTHORIZATION", "")[:7] == "Bearer "):
            return get_response(request)
        try:
            match = request.resolver_match = resolve(request.path_info)
        except Resolver404:
            return _refuse(request, "The API has no such address.", 404)
        response: HttpResponseBase = match.func(request, *match.args, **match.kwargs)
        if isinstance(response, HttpResponse):
            response.headers.setdefault("Content-Length", str(len(response.content)))
        return response

    return middleware


def _read_chunked_body(request: HttpRequest, most: int) -> None:
    """Django takes a body with no Content-Length for an empty one."""
    body = request.META["wsgi.input"].read(most)
    request.META["CONTENT_LENGTH"] = str(len(body))
    request._stream = BytesIO(body)


def _is_api(request: HttpRequest) -> bool:
    return request.path_info.startswith("/api/")


def _refuse(request: HttpRequest, detail: str, status: int) -> HttpResponse:
    if _is_api(request):
        return JsonResponse({"detail": detail}, status=status)
    return _plain(detail, status)


def _plain(text: str, status: int) -> HttpResponse:
    return HttpResponse(f"{text}\n", content_type="text/plain", status=status)
