"""People, and the tokens that act for them."""

from typing import ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Upper
from django.utils import timezone

from approvals.models.fields import text_array


class Role(models.TextChoices):
    REQUESTER = "requester"
    REVIEWER = "reviewer"
    MANAGER = "manager"
    ADMIN = "admin"


class Topic(models.TextChoices):
    """What a person hears of by email."""

    ASKED = "asked", "New approvals"
    DEADLINE = "deadline", "Near deadlines"
    ESCALATED = "escalated", "Escalations"
    UNDELIVERED = "undelivered", "Decisions that did not arrive"
    OUTCOME = "outcome", "Outcomes of your requests"
    FAILED = "failed", "Failed threads"


class UserManager(BaseUserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        return self.get(username__iexact=username)

    def named(self, name: str) -> "User | None":
        """The person with this username, or else with this email address."""
        name = name.strip()
        if not name:
            return None
        return self.filter(username__iexact=name).first() or self.filter(email__iexact=name).first()


class User(AbstractBaseUser):
    """One row says all that a person may do, so that one read checks it."""

    username = models.CharField(
        max_length=150, unique=True, validators=[UnicodeUsernameValidator()]
    )
    email = models.EmailField(blank=True)
    name = models.CharField(max_length=150, blank=True)
    roles = text_array(choices=Role)
    groups = text_array()
    muted_topics = ArrayField(
        models.TextField(choices=Topic), default=list, db_default=[], blank=True
    )
    is_active = models.BooleanField("active", default=True)
    date_joined = models.DateTimeField(default=timezone.now)

    objects: ClassVar[UserManager] = UserManager()

    USERNAME_FIELD = "username"
    EMAIL_FIELD = "email"

    class Meta:
        constraints = (
            models.UniqueConstraint(
                Upper("username"),
                name="one_user_a_name",
                violation_error_message="Someone already has that username.",
            ),
            models.UniqueConstraint(
                Upper("email"),
                condition=~models.Q(email=""),
                name="one_user_an_email",
                violation_error_message="Someone already has that email address.",
            ),
            models.CheckConstraint(
                condition=models.Q(roles__contained_by=Role.values), name="user_roles_are_known"
            ),
        )

    def has_role(self, role: str) -> bool:
        return self.is_active and role in self.roles

    def goes_by(self, name: str) -> bool:
        return bool(name) and name.casefold() in (self.username.casefold(), self.email.casefold())

    # What the Django admin asks. Its pages decide for themselves what can be changed.

    @property
    def is_staff(self) -> bool:
        return self.has_role(Role.ADMIN)

    def has_perm(self, perm: str, obj: object = None) -> bool:
        return self.is_staff

    def has_module_perms(self, app_label: str) -> bool:
        return self.is_staff


class Token(models.Model):
    """Only the digest is kept: the token itself is shown once."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100, blank=True)
    prefix = models.TextField(help_text="The token's first characters, to tell it from others.")
    digest = models.TextField(unique=True)
    read_only = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True, blank=True)
    revoked_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"{self.prefix}…"
