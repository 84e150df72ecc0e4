"""The Django admin. Each module registers its own pages."""

from django.contrib import admin

from approvals.admin import events, messages, people, threads, tokens

__all__ = ["events", "messages", "people", "threads", "tokens"]

admin.site.index_title = "Needs attention"
admin.site.empty_value_display = ""
admin.site.disable_action("delete_selected")
