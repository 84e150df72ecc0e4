import asyncio

from django.db import connections

from tests.support.browser import sign_in


def test_a_browser_signs_in_to_a_real_site_and_leaves_django_and_asyncio_alone(make_site, db, page):
    own = connections["default"]
    site = make_site().start("--no-worker")

    with page.expect_response(lambda response: response.request.method == "POST") as posted:
        sign_in(page, site.url, site.add_user("reviewer"))

    assert posted.value.status == 302
    assert connections["default"] is own
    own.cursor().execute("SELECT 1")
    assert asyncio.run(asyncio.sleep(0, "slept")) == "slept"
