from datetime import UTC, datetime
from unittest import mock

import pytest
from django.utils import timezone


@pytest.fixture
def manager(lab, client):
    client.force_login(lab.person("manager"))
    return client


def at(moment):
    """Turn the services' clock to a datetime, or to a time in UTC as text."""
    if isinstance(moment, str):
        moment = datetime.fromisoformat(moment).replace(tzinfo=UTC)
    return mock.patch.object(timezone, "now", return_value=moment)
