"""Search over payloads, notes and thread ids."""

from collections.abc import Iterable
from uuid import UUID

from django.contrib.postgres.search import SearchQuery
from django.db import transaction
from django.db.models import QuerySet

from approvals import rows
from approvals.errors import Invalid
from approvals.models import Approval, SearchText
from approvals.queries.planning import planned_afresh
from approvals.services.terms import search_words

MOST_WORDS = 32
FEW = 1000  # With more matches than this, a walk along the list soon fills a page.


def words(q: str) -> list[str]:
    found = search_words(q)
    if len(found) > MOST_WORDS:
        raise Invalid(f"Search for at most {MOST_WORDS} words at a time.", field="q")
    return found


def matching(approvals: QuerySet[Approval], q: str) -> QuerySet[Approval]:
    """Those that hold every word of `q`. One word may be in the payload and another in a note."""
    wanted = words(q)
    if not wanted:
        return approvals.none() if q.strip() else approvals
    texts = SearchText.objects.filter(words=SearchQuery(" ".join(wanted), config="simple"))
    ids = texts.values_list("approval_id", flat=True)
    if len(wanted) > 1 and len(few := _from_the_index(ids[: FEW + 1])) <= FEW:
        return approvals.filter(id__in=few)
    return approvals.filter(id__in=ids)


@planned_afresh()
def _from_the_index(ids: Iterable[UUID]) -> list[UUID]:
    """The planner takes common words to be common together, and would read every row for them."""
    with transaction.atomic():
        rows.query("SELECT set_config('enable_seqscan', 'off', true)")
        return list(ids)
