"""People and their rights. No form here takes or shows a password."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.postgres.forms import SimpleArrayField
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django.views.decorators.http import require_POST

from approvals.admin.base import Filter, Page, actor_of, page_of
from approvals.errors import Refusal
from approvals.models import Role, User
from approvals.queries import attention
from approvals.services import passwords, people
from approvals.templatetags.pages import when

ROLES = {
    Role.REQUESTER: "Requester: starts runs, and follows their own",
    Role.REVIEWER: "Reviewer: decides approvals",
    Role.MANAGER: "Manager: reads all history",
    Role.ADMIN: "Admin: uses these pages",
}


class RightsForm(forms.Form):
    name = forms.CharField(label="Full name", required=False, max_length=150)
    roles = forms.MultipleChoiceField(
        choices=list(ROLES.items()), widget=forms.CheckboxSelectMultiple, required=False
    )
    groups = SimpleArrayField(
        forms.CharField(required=False, max_length=150),
        required=False,
        help_text="Separated by commas. Rules in the config name them.",
    )


class NewPersonForm(RightsForm):
    username = forms.CharField(max_length=150)
    email = forms.EmailField(
        required=False,
        help_text="Their link to choose a password goes here. Check it: no admin can change it.",
    )
    field_order = ["username", "email"]


class PersonForm(RightsForm):
    is_active = forms.BooleanField(
        label="Active", required=False, help_text="Otherwise they cannot sign in or use a token."
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Only what was changed in this form is saved, so an old tab gives back no lost right.
        for field in self.fields.values():
            field.show_hidden_initial = True


class RoleFilter(Filter):
    title = parameter_name = "role"

    def options(self) -> Mapping[str, str]:
        return {role.value: str(role.label) for role in Role}

    def narrow(self, rows: QuerySet[User], value: str) -> QuerySet[User]:
        return rows.filter(roles__contains=[value])


class GroupFilter(Filter):
    title = parameter_name = "group"

    def options(self) -> Mapping[str, str]:
        return {name: name for name in attention.reviewer_groups()}

    def narrow(self, rows: QuerySet[User], value: str) -> QuerySet[User]:
        return rows.filter(groups__contains=[value])


@admin.register(User)
class UserAdmin(Page):
    list_display = ("username", "name", "email", "role_names", "group_names", "signed_in")
    list_filter = (RoleFilter, GroupFilter)
    search_fields = ("username", "name", "email")
    search_help_text = "A name or an email address"
    ordering = ("username", "id")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return True

    def get_urls(self) -> list[URLPattern]:
        send = self.route("<int:pk>/link/", require_POST(self.send_link), "link")
        return [send, *super().get_urls()]

    @admin.display(description="Roles")
    def role_names(self, user: User) -> str:
        return ", ".join(user.roles) if user.is_active else "Deactivated"

    @admin.display(description="Groups")
    def group_names(self, user: User) -> str:
        return ", ".join(user.groups)

    @admin.display(description="Signed in")
    def signed_in(self, user: User) -> str:
        return when(user.last_login) or "Never"

    def add_view(self, request: HttpRequest, *_: Any, **__: Any) -> HttpResponse:
        form = NewPersonForm(request.POST or None)
        if form.is_valid():
            try:
                user = people.add_user(actor=actor_of(request), **form.cleaned_data)
            except Refusal as refusal:
                form.add_error(None, str(refusal))
            else:
                messages.success(request, f"Added {user.username}.")
                return redirect(page_of(User, user.pk))
        return self.render(request, "person", title="Add a user", form=form)

    def change_view(self, request: HttpRequest, object_id: str, *_: Any, **__: Any) -> HttpResponse:
        user = self.find(request, object_id)
        initial = {name: getattr(user, name) for name in PersonForm.base_fields}
        form = PersonForm(request.POST or None, initial=initial)
        if form.is_valid():
            changes = {name: form.cleaned_data[name] for name in form.changed_data}
            try:
                people.change_user(user, actor=actor_of(request), **changes)
            except Refusal as refusal:
                form.add_error(None, str(refusal))
            else:
                messages.success(request, f"Saved {user.username}.")
                return redirect("admin:approvals_user_changelist")
        no_link = passwords.link_refusal(user)
        context = {"title": user.username, "form": form, "person": user, "no_link": no_link}
        return self.render(request, "person", **context)

    def send_link(self, request: HttpRequest, pk: int) -> HttpResponse:
        user = self.find(request, str(pk))
        try:
            passwords.send_link(user, actor=actor_of(request))
            messages.success(request, f"A link is on its way to {user.email}.")
        except Refusal as refusal:
            messages.error(request, str(refusal))
        return redirect(page_of(User, user.pk))
