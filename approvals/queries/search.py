"""Search over payloads, notes and thread ids."""

from django.contrib.postgres.search import SearchQuery
from django.db.models import QuerySet

from approvals.errors import Invalid
from approvals.models import Approval, SearchText
from approvals.services.terms import search_words

MOST_WORDS = 32


def words(q: str) -> list[str]:
    found = search_words(q)
    if len(found) > MOST_WORDS:
        raise Invalid(f"Search for at most {MOST_WORDS} words at a time.", field="q")
    return found


def matching(approvals: QuerySet[Approval], q: str) -> QuerySet[Approval]:
    """Those that hold every word of `q`. One word may be in the payload and another in a note."""
    wanted = words(q)
    if q.strip() and not wanted:
        return approvals.none()
    for word in wanted:
        texts = SearchText.objects.filter(words=SearchQuery(word, config="simple"))
        approvals = approvals.filter(id__in=texts.values("approval_id"))
    return approvals
