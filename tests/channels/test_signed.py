import time
from contextlib import suppress

import pytest
from pydantic import TypeAdapter, ValidationError

from approvals.channels import signed
from approvals.config import endpoints
from approvals.errors import ConfigError
from tests.support.receiver import SECRET, receiving, serving


def test_the_standard_verifier_accepts_what_is_sent():
    with receiving() as receiver:
        assert signed.post(receiver.url, SECRET, "msg_1", '{"type": "größe"}') == 200
    assert (receiver.ids, receiver.bodies) == (["msg_1"], [{"type": "größe"}])


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_redirect_is_not_followed(status):
    with receiving() as receiver:
        receiver.statuses = [status]
        assert signed.post(receiver.url, SECRET, "msg_1", "{}") == status
    assert len(receiver.ids) == 1


def endlessly(head):
    def handle(request):
        request.body()
        request.wfile.write(head)
        with suppress(OSError):
            while True:
                request.wfile.write(b"x")
                time.sleep(0.02)

    return handle


def test_an_answer_that_trickles_in_runs_out_of_time(monkeypatch):
    monkeypatch.setattr(signed, "TIME_LIMIT", 0.3)
    with (
        serving(endlessly(b"HTTP/1.1 200 OK\r\nSlow: ")) as url,
        pytest.raises(signed.NoAnswer, match="did not answer within"),
    ):
        signed.post(url, SECRET, "msg_1", "{}")


def test_an_endless_body_is_not_read():
    with serving(endlessly(b"HTTP/1.1 202 Accepted\r\n\r\n")) as url:
        assert signed.post(url, SECRET, "msg_1", "{}") == 202


def test_a_receiver_that_hangs_up_gives_no_answer():
    with serving(lambda request: None) as url, pytest.raises(signed.NoAnswer, match="reached"):
        signed.post(url, SECRET, "msg_1", "{}")


@pytest.mark.parametrize(
    "text",
    ["example.com", "ftp://example.com", "https://", "https://a:b@example.com", "http://a:port"],
)
def test_an_unusable_address_is_refused(text):
    with pytest.raises(ValidationError, match="needs an address"):
        TypeAdapter(endpoints.Url).validate_python(text)


@pytest.mark.parametrize("text", [SECRET, "whsec_abcd", "$NAME", ""])
def test_a_secret_in_place_of_its_variable_is_refused(text):
    with pytest.raises(ValidationError, match="name of an environment variable"):
        TypeAdapter(endpoints.VariableName).validate_python(text)


@pytest.mark.parametrize(
    "value", ["", "whsec_", "whsec_c2hvcnQ=", "not base64, though long enough"]
)
def test_a_missing_or_weak_signing_secret_is_named(monkeypatch, value):
    monkeypatch.setenv("HOOK_SECRET", value)
    with pytest.raises(ConfigError, match="HOOK_SECRET"):
        endpoints.signing_secret("HOOK_SECRET")


def test_a_signing_secret_may_end_in_a_line_break_and_lack_padding(monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", SECRET.rstrip("=") + "\n")
    assert endpoints.signing_secret("HOOK_SECRET") == SECRET.rstrip("=")
