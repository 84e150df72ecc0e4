"""What the config makes of an approval's fields: its title, its rules and its search words."""

import re
import unicodedata
from itertools import islice
from typing import Any

from approvals import audience, policy, rows, summaries, values
from approvals.config import GraphConfig
from approvals.models import Approval, SearchText

SEARCHED_WORDS = 20_000  # Postgres refuses a search vector over 1 MB.
WORD = re.compile(r"[^\W_]{1,40}")
# Commas between thousands and zeros that end a fraction, so that 1,250.50 finds 1250.5.
PADDING = re.compile(r"(?<=\d),(?=\d{3}\b)|(?<=\d)\.0+\b|(?<=\d\.\d)0+\b")


def terms(graph: GraphConfig, approval: Approval) -> dict[str, Any]:
    """The approval's columns that follow from its fields, its votes and today's config."""
    path = approval.interrupt.path
    needed = policy.needs(graph.rules, path, approval.tool, *approval.versions)
    summary = summaries.summarise(
        approval.current_fields,
        node=approval.node,
        tool=approval.tool,
        template=graph.replies(path).title,
        amount_field=graph.amount,
    )
    return {
        **summary._asdict(),
        "needs": [[need.group, need.approvals, need.why] for need in needed],
        "audience": audience.revised(approval.audience, needed, approval.escalated_to),
    }


def search_words(*sources: Any) -> list[str]:
    """Both what is indexed and what is asked for are split here, so that the two agree."""
    texts = (values.to_text(leaf) for leaf in values.leaves(list(sources)) if leaf is not None)
    text = PADDING.sub("", unicodedata.normalize("NFKC", "\n".join(texts)))
    words = (match[0].casefold() for match in WORD.finditer(text))
    return list(dict.fromkeys(islice(words, 10 * SEARCHED_WORDS)))[:SEARCHED_WORDS]


def search_text(approval: Approval) -> SearchText:
    """It repeats the earlier words, so that one look in the index finds those that go together."""
    said = [[vote.note, vote.edits, vote.value] for vote in approval.loaded_votes]
    asked = [approval.title, approval.thread_id, approval.tool, approval.fields]
    return rows.new(SearchText, approval_id=approval.id, text=" ".join(search_words(said, asked)))
