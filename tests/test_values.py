"""Values keep their types in storage and through edits."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals import edits, summaries, values
from approvals.errors import Invalid

scalars = st.one_of(
    *(st.none(), st.booleans(), st.integers(), st.floats(), st.text(), st.decimals(), st.binary()),
    *(st.dates(), st.datetimes(), st.timedeltas(), st.uuids()),
)
keys = st.text() | st.sampled_from(["$decimal", "$$", "$"])
plain_values = st.recursive(
    scalars, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=8
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(plain_values)
def test_a_plain_value_comes_back_as_it_was_stored(value):
    stored = values.dumps(value)
    assert stored.isascii()
    assert values.dumps(values.loads(stored)) == stored
    assert list(map(type, values.leaves(values.loads(stored)))) == list(
        map(type, values.leaves(value))
    )


@pytest.mark.parametrize(
    ("text", "like", "expected"),
    [
        (" 300.50 ", Decimal(1), Decimal("300.50")),
        ("1,500.25", Decimal(1), Decimal("1500.25")),
        ("1.500,25", Decimal(1), Decimal("1500.25")),
        ("1\N{NO-BREAK SPACE}500,25", Decimal(1), Decimal("1500.25")),
        ("1,00,000", 1, 100_000),
        ("12,5", 1.0, 12.5),
        ("0.125", Decimal(1), Decimal("0.125")),
        ("3", 1, 3),
        ("3", 1.5, 3.0),
        ("3", "text", "3"),
        ("Yes", False, True),
        ("2027-01-31", date.min, date(2027, 1, 31)),
        ("a\r\nb", "x\ny", "a\nb"),
        (
            '[{"price": "2.50"}, {"price": 1}]',
            [{"price": Decimal(1)}],
            [{"price": Decimal("2.50")}, {"price": Decimal(1)}],
        ),
    ],
)
def test_typed_text_takes_the_fields_type(text, like, expected):
    assert repr(edits.from_text("field", text, like=like)) == repr(expected)


@pytest.mark.parametrize(
    ("text", "like", "message"),
    [
        ("1,500", Decimal(1), "Write 1500 or 1.5"),
        ("1.234", 1.0, "Write 1234 or 1.2340"),
        ("1,500", "420.00", "could mean two numbers"),
        ("2.5", 1, "a whole number"),
        ("", 1, "must be a number"),
        ("NaN", 1.0, "must be a number"),
        ("1,2,3", 1, "must be a number"),
        ("01/02/2027", date.min, "as in 2027-01-31"),
        ("2027-01-31 14:30", datetime.now(UTC), "needs its offset"),
        ("[1,", [1], "not valid JSON"),
    ],
)
def test_doubtful_text_is_refused_with_the_cure(text, like, message):
    with pytest.raises(Invalid, match=message):
        edits.from_text("field", text, like=like)


@pytest.mark.parametrize(
    ("fields", "title"),
    [
        (
            {"action": "refund", "amount": 1200.5, "currency": "eur", "to": "x"},
            "Refund 1,200.50 EUR to x",
        ),
        ("Ship it?\n", "Ship it?"),
        ({"question": "Ship it?"}, "Ship it?"),
        ([1, 2], "Request approval"),
        ({"amount": float("nan")}, "Request approval"),
    ],
)
def test_the_title_says_what_is_asked(fields, title):
    options = {"node": "request_approval", "tool": "", "template": "", "amount_field": "amount"}
    assert summaries.summarise(fields, **options).title == title


@pytest.mark.parametrize(
    ("like", "typed", "sent"),
    [
        ("420.00", "12,50", "12.50"),
        ("420.00", " 1,200.50 ", "1200.50"),
        ("420.00", "1.200,50", "1200.50"),
        ("1.2", "1.2.3", "1.2.3"),
        ("7731", "7731,7732", "7731,7732"),
    ],
)
def test_an_amount_that_came_as_text_goes_back_in_the_same_spelling(like, typed, sent):
    assert edits.from_text("amount", typed, like=like) == sent
