"""A cheap sign of whether anything that a page shows may have changed."""

from approvals import rows

# Nearly every change writes an event, and a claim is the exception. Ids are not committed in
# order, so the greatest alone could miss one.
LATEST = """
    SELECT (SELECT sum(id) FROM (SELECT id FROM approvals_event ORDER BY id DESC LIMIT 100) e),
           (SELECT sum(hashtext(id::text || claimed_by_id))
            FROM approvals_approval WHERE claimed_by_id IS NOT NULL)"""


def reading() -> str:
    return str(rows.query(LATEST))
