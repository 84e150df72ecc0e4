from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
from django.test import Client
from oidc_provider_mock import run_server_in_thread

MAPPING = """
[sign_in.roles]
reviewer = ["staff", "payments"]
manager = ["leads"]
[sign_in.groups]
Finance = ["payments"]
"""


class Provider:
    def __init__(self, url):
        self.url = url
        self.http = httpx.Client(base_url=url, trust_env=False, timeout=60)
        self.settings = {
            "OIDC_ISSUER": url,
            "OIDC_CLIENT_ID": "reviewdash",
            "OIDC_CLIENT_SECRET": "secret",
        }

    def knows(self, subject, **claims):
        self.http.put(f"/users/{subject}", json=claims).raise_for_status()


@pytest.fixture(scope="package")
def provider():
    with pytest.MonkeyPatch.context() as patch, run_server_in_thread() as server:
        patch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
        running = Provider(f"http://localhost:{server.server_port}")
        with running.http:
            yield running


@pytest.fixture
def sso(provider, lab, settings):
    """`sso(subject, **claims)` signs in through the provider, and returns that browser."""
    for name, value in provider.settings.items():
        setattr(settings, name, value)
    lab.configure(more=MAPPING)

    def sign_in(subject="1", *, form=None, browser=None, **claims):
        provider.knows(subject, **claims)
        browser = browser or Client()
        address = browser.post("/accounts/oidc/sso/login/", form or {})["Location"]
        browser.asked = parse_qs(urlsplit(address).query)
        back = provider.http.post(address, data={"sub": subject}).headers["Location"]
        browser.landed = browser.get(back)["Location"]
        return browser

    return sign_in


def who(browser):
    """The username that this browser is signed in with, or None."""
    response = browser.get("/account/tokens/")
    return response.context["user"].username if response.status_code == 200 else None


def told(browser):
    return " ".join(map(str, browser.get("/accounts/login/").context["messages"]))
