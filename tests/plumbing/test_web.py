import pytest
from django.db import OperationalError, connection
from django.test import Client

from approvals.services.actors import COMMAND_LINE
from approvals.services.people import add_user
from tests.support.site import PASSWORD


def test_healthz_answers_any_host_without_a_token(client, db):
    assert client.get("/healthz", headers={"host": "10.0.0.7"}).status_code == 200


def test_the_admin_signs_in_through_the_rate_limited_form(client, db):
    response = client.get("/admin/", follow=True)
    assert response.request["PATH_INFO"] == "/accounts/login/"
    assert "default-src 'none'" in response.headers["Content-Security-Policy"]


@pytest.mark.parametrize("page", ["signup", "email", "password/reset"])
def test_nobody_can_sign_up_or_change_their_address(client, db, page):
    assert client.post(f"/accounts/{page}/").status_code == 404


def test_connections_are_marked_and_see_our_schema_first(transactional_db):
    with connection.cursor() as cursor:
        cursor.execute("SELECT current_setting('reviewdash.own'), current_schemas(false)::text[]")
        assert cursor.fetchone() == ("on", ["reviewdash", "public"])


def test_another_host_name_is_told_what_to_set(client):
    response = client.get("/", headers={"host": "elsewhere.example.com"})
    assert (response.status_code, b"REVIEWDASH_URL" in response.content) == (400, True)


def test_an_oversized_body_is_refused_unread(client):
    response = client.post("/api/v1/runs", CONTENT_LENGTH=str(10 * 2**20 + 1))
    assert (response.status_code, "10 MB" in response.json()["detail"]) == (413, True)


def test_a_form_needs_its_csrf_token(db):
    response = Client(enforce_csrf_checks=True).post("/accounts/login/", {"login": "reviewer"})
    assert response.status_code == 403


def test_a_call_with_a_token_gets_no_session(client, db):
    response = client.get("/api/v1/nothing", headers={"authorization": "Bearer rd_x"})
    assert response.status_code == 404
    assert response.json()["detail"]
    assert not hasattr(response.wsgi_request, "session")


def test_guessing_one_persons_password_locks_their_sign_in(client, db):
    add_user("reviewer", actor=COMMAND_LINE, roles=["reviewer"], password=PASSWORD)
    for attempt in ["wrong"] * 5 + [PASSWORD]:
        response = client.post("/accounts/login/", {"login": "reviewer", "password": attempt})
    assert b"Too many failed" in response.content


@pytest.mark.parametrize("path", ["/healthz", "/admin/"])
def test_without_its_database_the_site_answers_503(db, path):
    def fail(*query):
        raise OperationalError("the connection is lost")

    client = Client(raise_request_exception=False)
    client.force_login(add_user("admin", actor=COMMAND_LINE, roles=["admin"]))
    with connection.execute_wrapper(fail):
        assert client.get(path).status_code == 503
