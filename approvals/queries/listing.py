"""The API's list of approvals."""

from collections import defaultdict

from approvals import values
from approvals.models import Approval, User, Vote
from approvals.queries import paging, search, visible

# What `documents.approval` does not read.
UNUSED = ("description", "needs", "audience", "note", "value")
SHOWN = [field.name for field in Approval._meta.concrete_fields if field.name not in UNUSED]


def approvals(
    user: User, *, q: str, limit: int, cursor: str, **exactly: str
) -> paging.Page[Approval]:
    """Oldest first, with their votes and deliveries. An empty filter is none."""
    filters = {name: values.printable(wanted) for name, wanted in exactly.items() if wanted}
    found = search.matching(visible.approvals(user).filter(**filters), q)
    found = found.select_related("interrupt").only(*SHOWN, "interrupt__delivery")
    page = paging.page(found, ("created_at", "id"), cursor, limit)
    _load_votes([one for one in page.items if one.vote_count])
    return page


def _load_votes(voted: list[Approval]) -> None:
    votes = defaultdict(list)
    for vote in Vote.objects.filter(approval__in=voted) if voted else ():
        votes[vote.approval_id].append(vote)
    for one in voted:
        one.loaded_votes = votes[one.id]
