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
from tests.support.database import Cluster, empty_tables, quick_postgres
from tests.support.processes import clean_environment
from tests.support.site import Site

pytest_plugins = ["tests.support.browser", "tests.support.lab"]

HOME = Path(tempfile.mkdtemp(prefix="reviewdash-test-"))
atexit.register(shutil.rmtree, HOME, ignore_errors=True)

# Whatever the developer's shell points at, tests must not reach it.
for name in os.environ.keys() - clean_environment().keys():
    del os.environ[name]
os.environ["DJANGO_SETTINGS_MODULE"] = "reviewdash.settings"
os.environ["REVIEWDASH_HOME"] = str(HOME)
os.environ["REVIEWDASH_CONFIG"] = str(HOME / "reviewdash.toml")
(HOME / "reviewdash.toml").touch()

django.setup()
# Or xdist's workers would load the settings before they have a home of their own.
del os.environ["DJANGO_SETTINGS_MODULE"]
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
def cluster(postgres):
    return Cluster(postgres)


@pytest.fixture
def make_site(cluster, tmp_path):
    """`make_site(config, files=..., env=...)` gives a Site; `.start()` serves it."""
    sites = []

    def make(config="", **options):
        if "database_url" not in options:
            options["database_url"] = cluster.new_database()
        sites.append(Site(tmp_path / f"site {len(sites)}", config, **options))
        return sites[-1]

    yield make
    for site in sites:
        site.close()
        print(site.log())  # noqa: T201 - pytest shows it if the test failed


@pytest.fixture(scope="session")
def django_db_setup(postgres, django_test_environment, django_db_blocker):
    with django_db_blocker.unblock():
        call_command("migrate", verbosity=0)
    yield
    with django_db_blocker.unblock():
        close_pool()
