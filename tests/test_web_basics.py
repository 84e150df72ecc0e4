import pytest
from django.db import connection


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
