"""The API's list of approvals."""

from collections import defaultdict

from django.db.models import Prefetch, prefetch_related_objects

from approvals import values
from approvals.models import Approval, Interrupt, User, Vote
from approvals.queries import paging, search, visible


def approvals(
    user: User, *, q: str, limit: int, cursor: str, **exactly: str
) -> paging.Page[Approval]:
    """Oldest first, with their votes and deliveries. An empty filter is none."""
    filters = {name: values.printable(wanted) for name, wanted in exactly.items() if wanted}
    found = search.matching(visible.approvals(user).filter(**filters), q)
    page = paging.page(found, ("created_at", "id"), cursor, limit)
    _load_votes([one for one in page.items if one.vote_count])
    decided = [one for one in page.items if not one.is_pending]
    prefetch_related_objects(decided, Prefetch("interrupt", Interrupt.objects.only("delivery")))
    return page


def _load_votes(voted: list[Approval]) -> None:
    votes = defaultdict(list)
    for vote in Vote.objects.filter(approval__in=voted) if voted else ():
        votes[vote.approval_id].append(vote)
    for one in voted:
        one.loaded_votes = votes[one.id]
