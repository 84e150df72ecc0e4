import json

import pytest
from django.test import Client

from approvals import waiting
from approvals.services import people
from approvals.services.actors import COMMAND_LINE


class Caller:
    """The API, as one person's program calls it."""

    def __init__(self, token):
        self.token = token
        self.headers = {"Authorization": f"Bearer {token}"}

    def get(self, path, **query):
        return Client().get(f"/api/v1{path}", query or None, headers=self.headers)

    def post(self, path, body, key=None):
        text = body if isinstance(body, str | bytes) else json.dumps(body)
        headers = self.headers | ({} if key is None else {"Idempotency-Key": key})
        return Client().post(f"/api/v1{path}", text, "application/json", headers=headers)

    def start(self, thread_id="t-1", value="ok?", query="", key=None, **more):
        body = {"graph": "main", "thread_id": thread_id, "input": {"value": value}, **more}
        return self.post(f"/runs{query}", body, key)

    def decide(self, approval, action="approve", query="", key=None, **more):
        path = f"/approvals/{approval.id}/decision{query}"
        return self.post(path, {"action": action, **more}, key)


@pytest.fixture
def api(lab):
    """`api("reviewer")` calls the API with a new token of that person's."""

    def caller(name="reviewer", *, groups=(), **options):
        user = lab.person(name, groups=groups)
        return Caller(people.create_token(user, actor=COMMAND_LINE, **options))

    lab.configure()
    yield caller
    waiting.listener.stop()


def refusal(response):
    assert response["Content-Type"] == "application/json"
    return response.status_code, response.json()["detail"]
