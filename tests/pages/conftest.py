import re
from html.parser import HTMLParser

import pytest
from django.test import Client


class Page(HTMLParser):
    """A response's words, and what its decision form would send if left alone."""

    def __init__(self, response):
        super().__init__()
        self.response, self.status = response, response.status_code
        self.html = response.content.decode()
        self.form, self.actions, self._words, self._box = {}, [], [], None
        self.feed(self.html)
        self.text = " ".join("".join(self._words).split())
        self.rows = re.findall(r'class="title">(.*?)</span>', self.html)
        self.asked = next(iter(re.findall(r'id="asked"[^>]*>(.*?)</h', self.html)), None)

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        name = attrs.get("name", "")
        if tag == "input" and name.startswith(("version", "edit.", "was.", "value")):
            self.form[name] = attrs["value"]
        if tag == "textarea":
            self._box, self.form[name] = name, ""
        if "data-decides" in attrs:
            self.actions.append(attrs["value"])

    def handle_data(self, data):
        if self._box:
            self.form[self._box] = data.removeprefix("\n").replace("\n", "\r\n")
        self._box = None
        self._words.append(data)


class Visitor:
    def __init__(self, user):
        self.user, self.client = user, Client()
        self.client.force_login(user)

    def get(self, where, *, htmx=False):
        return Page(self.client.get(_url(where), follow=True, headers=_headers(htmx)))

    def post(self, where, data=None, *, htmx=False):
        return Page(self.client.post(_url(where), data, follow=True, headers=_headers(htmx)))

    def press(self, approval, action, typed=None, *, seen=None):
        """Send the approval's form, as it was on the page `seen` or is now."""
        form = (seen or self.get(approval)).form
        return self.post(approval, {**form, "action": action, **(typed or {})})


def _url(where):
    return where if isinstance(where, str) else where.get_absolute_url()


def _headers(htmx):
    return {"HX-Request": "true"} if htmx else {}


@pytest.fixture
def visit(lab):
    return lambda name="reviewer", *roles, **details: Visitor(lab.person(name, *roles, **details))
