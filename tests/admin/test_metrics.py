"""`/metrics`."""

from datetime import timedelta
from math import isnan

import pytest
from django.db.models import F
from prometheus_client.parser import text_string_to_metric_families

from approvals.models import Approval
from approvals.services import people
from approvals.services.actors import COMMAND_LINE
from tests.admin.helpers import failing_once, pass_days
from tests.support.lab import ask, in_turn


def get(lab, client, name="admin"):
    token = people.create_token(lab.person(name), actor=COMMAND_LINE, read_only=True)
    return client.get("/metrics", headers={"Authorization": f"Bearer {token}"})


def figures(lab, client):
    families = text_string_to_metric_families(get(lab, client).text)
    return {
        " ".join([sample.name.removeprefix("reviewdash_"), *sample.labels.values()]): sample.value
        for family in families
        for sample in family.samples
    }


def test_the_figures_are_those_of_the_database(lab, client):
    lab.configure(in_turn(ask, failing_once()))
    lab.decide(lab.start())
    slow = lab.decide(lab.start())
    Approval.objects.filter(id=slow.id).update(decided_at=F("decided_at") - timedelta(minutes=5))
    pass_days(2, lab.start())
    lab.start()
    lab.decide(lab.start(), work=False)

    found = figures(lab, client)

    assert found["pending_approvals main"] == 2
    assert round(found["oldest_pending_age_seconds main"] / 86400) == 2
    assert (found["queue_depth main"], found["failed_threads main"]) == (1, 1)
    assert found["resume_latency_seconds 0.5"] < 300 <= found["resume_latency_seconds 0.99"]
    assert found["worker_alive"] == 0


def test_a_quiet_graph_reports_zeros_and_no_latency(lab, client):
    lab.configure()
    found = figures(lab, client)
    assert (found["pending_approvals main"], found["failed_threads main"]) == (0, 0)
    assert isnan(found["resume_latency_seconds 0.5"])


@pytest.mark.parametrize(("name", "status"), [("manager", 200), ("reviewer", 403)])
def test_the_token_must_be_an_admins_or_a_managers(lab, client, name, status):
    assert get(lab, client, name).status_code == status


@pytest.mark.parametrize("header", ["", "Bearer ", "Bearer rd_wrong", "Basic abc"])
def test_a_session_or_a_wrong_token_gets_nothing(admin, header):
    assert admin.get("/metrics", headers={"Authorization": header}).status_code == 401
