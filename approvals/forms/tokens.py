from datetime import datetime, timedelta

from django import forms
from django.utils import timezone

LIFETIMES = [
    (7, "In 7 days"),
    (30, "In 30 days"),
    (90, "In 90 days"),
    (365, "In a year"),
    (0, "Never"),
]


class TokenForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="Which program will use it.")
    days = forms.TypedChoiceField(label="Expires", choices=LIFETIMES, coerce=int, initial=90)
    read_only = forms.BooleanField(
        label="Read-only", required=False, help_text="It cannot start runs or vote."
    )

    @property
    def expires_at(self) -> datetime | None:
        days = self.cleaned_data["days"]
        return timezone.now() + timedelta(days=days) if days else None
