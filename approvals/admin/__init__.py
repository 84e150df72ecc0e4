"""The Django admin. Each module registers its own pages."""

from django.contrib import admin
from django.contrib.auth.admin import Group  # type: ignore[attr-defined]

from approvals.admin import events, people, threads, tokens

__all__ = ["events", "people", "threads", "tokens"]

admin.site.index_title = "Needs attention"
admin.site.empty_value_display = ""
admin.site.disable_action("delete_selected")
admin.site.unregister(Group)  # A person's groups are names on their own row.
