"""The history's filters, as they stand in its URL."""

from datetime import date
from typing import Any

import django_filters
from django import forms
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db.models import QuerySet
from django.http import QueryDict

from approvals.errors import Invalid
from approvals.models import Approval, ApprovalStatus, User
from approvals.queries import attention, history, search

Approvals = QuerySet[Approval]
OUTCOMES = [choice for choice in ApprovalStatus.choices if choice[0] != ApprovalStatus.PENDING]


def _day(label: str, method: str) -> django_filters.DateFilter:
    return django_filters.DateFilter(
        label=label,
        method=method,
        widget=forms.DateInput({"type": "date"}),
        input_formats=["%Y-%m-%d"],  # 3/4/2027 is in March for some and in April for others.
        error_messages={"invalid": "Write the date as 2027-01-31."},
        validators=[MinValueValidator(date(1970, 1, 1)), MaxValueValidator(date(9998, 12, 31))],
    )


class HistoryForm(forms.Form):
    def clean_q(self) -> str:
        try:
            search.words(self.cleaned_data["q"])
        except Invalid as refusal:
            raise forms.ValidationError(str(refusal)) from None
        return str(self.cleaned_data["q"])

    def clean(self) -> None:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if since and until and since > until:
            self.add_error("until", "This is before the first day.")


class HistoryFilter(django_filters.FilterSet):  # type: ignore[misc]
    q = django_filters.CharFilter(
        label="Search",
        method="containing",
        widget=forms.SearchInput({"placeholder": "Payloads, notes and thread ids"}),
    )
    graph = django_filters.CharFilter(label="Graph", widget=forms.Select)
    outcome = django_filters.ChoiceFilter(
        "status", label="Outcome", choices=OUTCOMES, empty_label="Any"
    )
    person = django_filters.CharFilter(
        label="Person",
        method="voted_on_by",
        widget=forms.TextInput({"list": "people", "placeholder": "Anyone", "autocomplete": "off"}),
    )
    since = _day("From", "ended_since")
    until = _day("To", "ended_until")
    late = django_filters.BooleanFilter(
        label="Missed its deadline", method="only_late", widget=forms.CheckboxInput
    )

    class Meta:
        form = HistoryForm

    def __init__(self, given: QueryDict) -> None:
        super().__init__(given, history.ended())
        self.form.fields["graph"].widget.choices = graph_choices(given.get("graph", ""))

    @property
    def chosen(self) -> dict[str, Any]:
        return {name: value for name, value in self.form.cleaned_data.items() if value}

    def containing(self, approvals: Approvals, _: str, q: str) -> Approvals:
        return search.matching(approvals, q)

    def voted_on_by(self, approvals: Approvals, _: str, name: str) -> Approvals:
        """A name outlives its user, so one that nobody has now is looked for as it is."""
        user = User.objects.named(name)
        return approvals.filter(voters__contains=[user.username if user else name])

    def ended_since(self, approvals: Approvals, _: str, day: date) -> Approvals:
        return approvals.filter(decided_at__gte=history.start_of(day))

    def ended_until(self, approvals: Approvals, _: str, day: date) -> Approvals:
        return approvals.filter(decided_at__lt=history.end_of(day))

    def only_late(self, approvals: Approvals, _: str, late: bool) -> Approvals:
        return approvals.filter(overdue=True) if late else approvals


def graph_choices(chosen: str) -> list[tuple[str, str]]:
    names = sorted({*attention.graph_names(), chosen} - {""})
    return [("", "All graphs"), *((name, name) for name in names)]


class OverviewForm(forms.Form):
    days = forms.TypedChoiceField(
        label="Period",
        choices=[(7, "7 days"), (30, "30 days"), (91, "13 weeks")],
        coerce=int,
    )
    graph = forms.CharField(required=False, widget=forms.Select)

    def __init__(self, given: QueryDict) -> None:
        super().__init__({**given.dict(), "days": given.get("days") or 30})
        self.fields["graph"].widget.choices = graph_choices(given.get("graph", ""))


def require_valid(form: forms.Form) -> None:
    """For a request that has no form to show its errors in."""
    for name, errors in form.errors.items():
        raise Invalid(f"{form[name].label}: {errors[0]}", field=name)
