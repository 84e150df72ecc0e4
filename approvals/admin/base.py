"""What every admin page shares: writes only through services, and lists that never count it all."""

import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.admin.utils import quote, unquote
from django.contrib.admin.views.main import ChangeList
from django.db.models import Model, QuerySet
from django.http import Http404, HttpRequest
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse

from approvals.errors import Invalid
from approvals.models import User
from approvals.queries import paging
from approvals.services.actors import Actor

if TYPE_CHECKING:
    ModelAdmin = admin.ModelAdmin[Any]
else:
    ModelAdmin = admin.ModelAdmin

CURSOR = "cursor"
DOT = "_2E"


def actor_of(request: HttpRequest) -> Actor:
    assert isinstance(request.user, User)
    return Actor.of(request.user, "admin")


def page_of(model: type[Model], pk: object) -> str:
    # Django leaves dots as they are, and a browser would tidy the id ".." out of the path.
    key = re.sub(r"^\.", DOT, quote(str(pk)))
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_change", args=[key])


def key_in(path_part: str) -> str:
    return unquote(path_part.replace(DOT, "."))


class KeysetList(ChangeList):
    """Sorts only by the admin's own ordering, which has an index and ends in the id."""

    def get_filters_params(self, params: Any = None) -> dict[str, Any]:
        given = super().get_filters_params(params)
        return {name: value for name, value in given.items() if name != CURSOR}

    def get_query_string(self, new_params: Any = None, remove: Any = None) -> str:
        return super().get_query_string(new_params, [CURSOR, *(remove or ())])

    def get_ordering(self, request: HttpRequest, queryset: QuerySet[Any]) -> list[Any]:
        return list(self.model_admin.get_ordering(request))

    def get_queryset(self, request: HttpRequest, exclude_parameters: Any = None) -> QuerySet[Any]:
        if any("\0" in text for text in request.GET.values()):
            raise IncorrectLookupParameters
        return super().get_queryset(request, exclude_parameters)

    def get_results(self, request: HttpRequest) -> None:
        order, cursor = self.get_ordering(request, self.queryset), request.GET.get(CURSOR)
        self.params.pop(CURSOR, None)
        try:
            self.page = paging.page(self.queryset, order, cursor, self.list_per_page)
        except Invalid:
            raise IncorrectLookupParameters from None
        self.result_list = self.page.items
        self.result_count = len(self.result_list)
        if cursor or self.page.next_cursor:
            self.result_count = paging.count_up_to(self.queryset)
        self.uncounted = self.result_count > paging.COUNT_CAP
        self.result_count = min(self.result_count, paging.COUNT_CAP)
        self.full_result_count = None
        self.show_full_result_count = self.can_show_all = self.multi_page = False
        self.show_admin_actions = bool(self.result_list)

    def url_for_result(self, result: Model) -> str:
        return page_of(self.model, result.pk)


class Page(ModelAdmin):
    """Django's own forms would write past the services and their events, so they are off."""

    list_per_page = 50
    sortable_by = ()
    show_facets = admin.ShowFacets.NEVER

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        """By default any column filters, and `?password__startswith=` would spell out a hash."""
        return lookup in {getattr(one, "parameter_name", one) for one in self.list_filter}

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[ChangeList]:
        return KeysetList

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        title = str(self.opts.verbose_name_plural).capitalize()
        return super().changelist_view(request, {"title": title, **(extra_context or {})})

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> Any:
        raise Http404  # Django's own log is empty: the events are the history.

    def route(self, pattern: str, view: Callable[..., Any], name: str) -> URLPattern:
        name = f"{self.opts.app_label}_{self.opts.model_name}_{name}"
        return path(pattern, self.admin_site.admin_view(view), name=name)

    def find(self, request: HttpRequest, pk: str) -> Any:
        found = "\0" not in pk and self.get_object(request, pk)
        if not found:
            raise Http404
        return found

    def render(self, request: HttpRequest, template: str, **context: Any) -> TemplateResponse:
        context = {**self.admin_site.each_context(request), "opts": self.opts, **context}
        return TemplateResponse(request, f"admin/{template}.html", context)


class Filter(admin.SimpleListFilter):
    """Its choices come from `options`, and never from a DISTINCT over the table."""

    def options(self) -> Mapping[str, str]:
        raise NotImplementedError

    def narrow(self, rows: QuerySet[Any], value: str) -> QuerySet[Any]:
        return rows.filter(**{str(self.parameter_name): value})

    def lookups(self, request: HttpRequest, model_admin: ModelAdmin) -> list[tuple[str, str]]:
        options = dict(self.options())
        if value := self.value():
            options.setdefault(value, value)
        return list(options.items())

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        value = self.value()
        return self.narrow(queryset, value) if value else queryset
