"""`/metrics`, for Prometheus. All is read from the database, so any web process gives the same."""

from collections.abc import Iterator
from math import ceil, nan

from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from approvals import config
from approvals.errors import Forbidden, Refusal, Unauthorized
from approvals.models import Role
from approvals.queries import health, metrics, tokens

QUANTILES = (0.5, 0.9, 0.99)


class Figures(Collector):
    def collect(self) -> Iterator[Metric]:
        pending, queued = metrics.pending(), metrics.queued()
        yield _counts("pending_approvals", "Approvals that wait for people.", pending)
        yield _ages("oldest_pending_age_seconds", "Age of the oldest pending approval.", pending)
        yield _counts("queue_depth", "Starts and decisions that wait for a worker.", queued)
        yield _ages("oldest_queued_age_seconds", "Age of the oldest of those queued.", queued)
        yield _counts("failed_threads", "Failed threads that wait for an admin.", metrics.failed())
        yield _latency(metrics.resume_latencies())
        alive = health.worker_is_alive()
        yield GaugeMetricFamily("reviewdash_worker_alive", "1 while any worker is alive.", alive)


def _by_graph(name: str, meaning: str, found: dict[str, float]) -> Metric:
    """A graph with nothing to report has a 0, so that an alert on it can end."""
    gauge = GaugeMetricFamily(f"reviewdash_{name}", meaning, labels=["graph"])
    for graph in sorted({*config.current().graphs, *found}):
        gauge.add_metric([graph], found.get(graph, 0))
    return gauge


def _counts(name: str, meaning: str, tally: metrics.Tally) -> Metric:
    return _by_graph(name, meaning, {graph: count for graph, (count, _) in tally.items()})


def _ages(name: str, meaning: str, tally: metrics.Tally) -> Metric:
    now = timezone.now()
    ages = {graph: max((now - since).total_seconds(), 0) for graph, (_, since) in tally.items()}
    return _by_graph(name, meaning, ages)


def _latency(ascending: list[float]) -> Metric:
    gauge = GaugeMetricFamily(
        "reviewdash_resume_latency_seconds",
        "From a recent decision until the run that took it came to rest.",
        labels=["quantile"],
    )
    for quantile in QUANTILES:
        rank = ceil(quantile * len(ascending))
        gauge.add_metric([str(quantile)], ascending[rank - 1] if ascending else nan)
    return gauge


@require_safe
@never_cache
def serve(request: HttpRequest) -> HttpResponse:
    try:
        _require_token(request.headers.get("Authorization", ""))
    except Refusal as refusal:
        challenge = {"WWW-Authenticate": "Bearer"}
        return HttpResponse(f"{refusal}\n", "text/plain", refusal.status, headers=challenge)
    return HttpResponse(generate_latest(Figures()), CONTENT_TYPE_PLAIN_0_0_4)


def _require_token(header: str) -> None:
    scheme, _, secret = header.partition(" ")
    if scheme.lower() != "bearer":
        raise Unauthorized("Send a token, as Authorization: Bearer TOKEN.")
    user = tokens.holder(secret.strip())[0]
    if not (user.has_role(Role.ADMIN) or user.has_role(Role.MANAGER)):
        raise Forbidden("This needs the admin or the manager role.")
