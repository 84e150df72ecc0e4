"""What an admin can do to threads: each action's words, form, preview and service."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django import forms

from approvals import durations
from approvals.errors import Invalid
from approvals.queries import attention
from approvals.services import deadlines, erasure, threads
from approvals.services.change import Change


class ReasonForm(forms.Form):
    reason = forms.CharField(
        widget=forms.Textarea({"rows": 3}),
        help_text="Kept in the audit log.",
        error_messages={"required": "Give a reason."},
    )

    def clean_reason(self) -> str:
        try:
            return threads.clean_reason(self.cleaned_data["reason"])
        except Invalid as refusal:
            raise forms.ValidationError(str(refusal)) from None


class ExtendForm(ReasonForm):
    by = forms.CharField(
        label="Extend by",
        initial="7d",
        help_text="A number and s, m, h or d. Counted from now where the deadline has passed.",
    )
    field_order = ["by"]

    def clean_by(self) -> timedelta:
        try:
            return durations.parse(self.cleaned_data["by"])
        except ValueError as error:
            raise forms.ValidationError(f"{error}.") from None


def _groups() -> list[tuple[str, str]]:
    return [("", "Choose a group"), *((name, name) for name in attention.reviewer_groups())]


class EscalateForm(ReasonForm):
    group = forms.ChoiceField(choices=_groups, help_text="Groups that have an active reviewer.")
    field_order = ["group"]


@dataclass(frozen=True)
class Intervention:
    name: str
    label: str
    done: str  # As in "Rejected 3 threads."
    effect: str
    preview: Callable[[Change], str]
    service: Callable[..., Any]
    form: type[ReasonForm] = ReasonForm
    final: bool = False


INTERVENTIONS = {
    one.name: one
    for one in (
        Intervention(
            "reject",
            "Reject",
            "Rejected",
            "Rejects in your name, whatever the rules ask. The graph gets your reason as the note.",
            threads.preview_reject,
            threads.reject,
            final=True,
        ),
        Intervention(
            "extend",
            "Extend the deadline",
            "Extended the deadline of",
            "Gives the reviewers more time. When it has run out, the graph's on_deadline applies.",
            deadlines.preview_extend,
            deadlines.extend,
            ExtendForm,
        ),
        Intervention(
            "escalate",
            "Escalate",
            "Escalated",
            "Lets a further group vote. Each rule needs as many votes as before.",
            deadlines.preview_escalate,
            deadlines.escalate,
            EscalateForm,
        ),
        Intervention(
            "retry",
            "Retry",
            "Queued a retry of",
            "The step that failed runs again, with the decisions that were made. "
            "If it may have had its effect already, such as a payment, find out first.",
            threads.preview_retry,
            threads.retry,
        ),
        Intervention(
            "ask_again",
            "Ask again",
            "Queued a fresh question for",
            "The current step forgets its answers and runs again, so that people are asked anew. "
            "A node that had not finished runs from its top, so find out first what it has done.",
            threads.preview_ask_again,
            threads.ask_again,
        ),
        Intervention(
            "close",
            "Close",
            "Closed",
            "The graph gets no answer, and is never resumed from here. This cannot be undone.",
            threads.preview_close,
            threads.close,
            final=True,
        ),
        Intervention(
            "acknowledge",
            "Acknowledge the outside answer",
            "Acknowledged",
            "Records that you have looked into an answer that bypassed the rules.",
            threads.preview_acknowledge,
            threads.acknowledge,
        ),
        Intervention(
            "erase",
            "Erase personal data",
            "Erased the personal data of",
            "Who decided, and when, stays. So does your reason: put no personal data in it. "
            "This cannot be undone.",
            erasure.preview_erase,
            erasure.erase,
            final=True,
        ),
    )
}
