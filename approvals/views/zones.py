"""Times are shown, and dates are read, in the reader's zone. The page's script names it."""

from collections.abc import Callable
from functools import cache
from zoneinfo import available_timezones

from django.http import HttpRequest, HttpResponseBase
from django.utils import timezone

Handler = Callable[[HttpRequest], HttpResponseBase]

COOKIE = "reviewdash_zone"
known_zones = cache(available_timezones)


def reader_zone(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        name = request.COOKIES.get(COOKIE)
        with timezone.override(name if name and name in known_zones() else None):
            return get_response(request)

    return middleware
