"""People, and the tokens that act for them."""

from typing import ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Upper
from django.utils import timezone

from approvals import config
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

    def with_email(self, email: str) -> "User | None":
        """Postgres folds more than case: to it, a dotless i is an i. That is another mailbox."""
        user = self.filter(email__iexact=email).first() if email else None
        return user if user and user.email.lower() == email.lower() else None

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
    identity = models.TextField(
        blank=True, db_default="", default="", help_text="Single sign-on's issuer and subject."
    )
    aliases = ArrayField(
        models.TextField(),
        default=list,
        db_default=[],
        blank=True,
        help_text="All that single sign-on has called them. These bar votes, and grant nothing.",
    )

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
            models.UniqueConstraint(
                fields=["identity"], condition=~models.Q(identity=""), name="one_user_an_identity"
            ),
            models.CheckConstraint(
                condition=models.Q(roles__contained_by=Role.values), name="user_roles_are_known"
            ),
        )

    def has_role(self, role: str) -> bool:
        return self.is_active and role in self.roles and not self.has_lapsed()

    def has_lapsed(self) -> bool:
        """Whether single sign-on has stopped vouching for this person.

        Nobody tells us when someone leaves, so their roles, sessions, tokens and Slack votes hold
        only for a while after each sign-in. Accounts that never used single sign-on do not lapse.
        """
        if not self.identity:
            return False
        since = timezone.now() - config.current().sign_in.lapse_after
        return not (self.roles and self.last_login and self.last_login > since)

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


class IdempotencyKey(models.Model):
    """Says that an API call took effect. It holds only digests, so there is nothing to erase."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+", db_index=False)
    key = models.TextField(help_text="A digest of the header.")
    request = models.TextField(help_text="A keyed digest of the address and the body.")
    made = text_array()
    created_at = models.DateTimeField(db_index=True)

    class Meta:
        constraints = (models.UniqueConstraint(fields=["user", "key"], name="one_call_a_key"),)

    def __str__(self) -> str:
        return self.key
