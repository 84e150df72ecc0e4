"""Open pages ask here whether to refresh.

Hundreds of them must not slow decisions. So "nothing changed" is answered from memory, without
a session, and each process lets only so many pages refresh in a second.
"""

from functools import lru_cache
from time import monotonic

from django.core import signing
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.utils.crypto import salted_hmac
from django.views.decorators.http import require_GET

from approvals.queries import health, pulse
from approvals.views.access import Request, requires

REFRESHES_A_SECOND = 2
LARGEST_BURST = 10


class Allowance:
    """A token bucket. A race between threads only lets one more page through."""

    def __init__(self) -> None:
        self.spent_until = 0.0

    def take(self) -> bool:
        now = monotonic()
        spent_until = max(self.spent_until, now) + 1 / REFRESHES_A_SECOND
        if spent_until - now > LARGEST_BURST / REFRESHES_A_SECOND:
            return False
        self.spent_until = spent_until
        return True


allowance = Allowance()


@lru_cache(maxsize=1)
def _news(second: int) -> dict[str, object]:
    alive = not health.worker_is_missing()
    digest = salted_hmac("pulse", f"{pulse.reading()} {alive}", algorithm="sha256").hexdigest()
    return {"stamp": signing.Signer(salt="pulse").sign(digest[:16]), "worker": alive}


def _is_ours(stamp: str) -> bool:
    try:
        return bool(signing.Signer(salt="pulse").unsign(stamp))
    except signing.BadSignature:
        return False


@require_GET
def check(request: HttpRequest) -> HttpResponseBase:
    """Only someone who was given a stamp while signed in gets the short answer."""
    seen, news = request.GET.get("seen", ""), _news(int(monotonic()))
    if seen == news["stamp"] or (_is_ours(seen) and not allowance.take()):
        return HttpResponse(status=204)
    return _tell(request, news)


@requires()
def _tell(request: Request, news: dict[str, object]) -> HttpResponse:
    return JsonResponse(news)
