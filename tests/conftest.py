"""Every test process gets a home and a private Postgres of its own."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

import django
import pytest
from django.conf import settings
from django.core.management import call_command
from django.test import TransactionTestCase

from reviewdash.db import close_pool
from tests.support.database import empty_tables, quick_postgres

pytest_plugins = ["tests.support.lab"]

HOME = Path(tempfile.mkdtemp(prefix="reviewdash-test-"))
atexit.register(shutil.rmtree, HOME, ignore_errors=True)

# Whatever the developer's shell points at, tests must not reach it.
FOREIGN = ("DATABASE_URL", "PG", "REVIEWDASH_", "EMAIL_", "SLACK_", "OIDC_", "LANGSMITH_")
for name in [name for name in os.environ if name.startswith(FOREIGN)]:
    del os.environ[name]
os.environ["DJANGO_SETTINGS_MODULE"] = "reviewdash.settings"
os.environ["REVIEWDASH_HOME"] = str(HOME)
os.environ["REVIEWDASH_CONFIG"] = str(HOME / "reviewdash.toml")
(HOME / "reviewdash.toml").touch()

django.setup()
settings.PASSWORD_HASHERS = [
    "django.contrib.auth.hashers.MD5PasswordHasher",
    *settings.PASSWORD_HASHERS,
]
TransactionTestCase._fixture_teardown = lambda self: empty_tables()


@pytest.fixture(scope="session")
def postgres():
    server = quick_postgres(HOME)
    with server.running():
        yield server


@pytest.fixture(scope="session")
def django_db_setup(postgres, django_test_environment, django_db_blocker):
    with django_db_blocker.unblock():
        call_command("migrate", verbosity=0)
    yield
    with django_db_blocker.unblock():
        close_pool()
