from datetime import date
from decimal import Decimal
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals import markup

HOSTILE = st.sampled_from(
    ["<img src=//x>", '"><script>', "role", "content", "tool_calls", "\u202e"]
)
TEXTS = st.text(max_size=5) | HOSTILE
VALUES = st.recursive(
    TEXTS | st.none() | st.floats() | st.integers() | st.binary() | st.just(b"<img>"),
    lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner),
    max_leaves=12,
)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(VALUES)
def test_no_value_becomes_markup_or_hides_a_character(value):
    class Check(HTMLParser):
        def handle_starttag(self, tag, attrs):
            assert tag not in ("img", "script")
            assert {name for name, _ in attrs} <= {"class", "scope", "tabindex"}

    html = markup.render(value)
    Check().feed(html)
    assert "\u202e" not in html
    assert b"\0" not in html.encode()


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (Decimal("420.10"), ">420.10<"),
        (10**30, f">{10**30}<"),
        (float("nan"), ">NaN<"),
        (date(2027, 1, 31), ">2027-01-31<"),
        (b"\x00a", "2 bytes"),
        ("a\0b\u200b", 'a<span class="unseen">U+0000</span>b<span class="unseen">U+200B</span>'),
        ([{"sku": "a"}, {"qty": 2}], '<th scope="col">Sku</th><th scope="col">Qty</th>'),
        ([{"role": "ai", "content": "Hello"}], '<div class="speaker">AI</div>'),
        ({"order_id": False}, '<dt>Order id</dt><dd><span class="number">false<'),
    ],
)
def test_each_type_reads_as_itself(value, shown):
    assert shown in markup.render(value)


@pytest.mark.parametrize(
    "make",
    [
        lambda: "x" * 5_000_000,
        lambda: "\0" * 1_000_000,
        lambda: list(range(500_000)),
        lambda: [{}] * 100_000 + [{"a": 1}],
        lambda: {str(n): ["y" * 999] * 99 for n in range(999)},
    ],
)
def test_a_huge_value_is_cut_short_and_says_so(make):
    render = markup.Renderer()
    html = render(make())
    assert render.is_cut
    assert "not shown" in html
    assert len(html) < 3 * markup.ROOM


def test_a_long_text_leaves_room_for_the_fields_after_it():
    assert "cust_9" in markup.render({"essay": "x" * 1_000_000, "customer": "cust_9"})
