import pytest

from tests.channels.conftest import mailbox  # noqa: F401


@pytest.fixture
def admin(lab, client):
    """Django's test client, signed in as "admin"."""
    client.force_login(lab.person("admin"))
    return client


@pytest.fixture
def by_admin(lab):
    """What each of an admin's services takes."""
    return {"actor": lab.actor("admin", "admin"), "reason": "Nobody answered."}
