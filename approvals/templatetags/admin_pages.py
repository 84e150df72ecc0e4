"""For the admin's templates: `{% load admin_pages %}`."""

from django import template

from approvals.admin.base import page_of
from approvals.models import Thread

register = template.Library()


@register.filter
def admin_thread_url(thread_id: str) -> str:
    return page_of(Thread, thread_id)
