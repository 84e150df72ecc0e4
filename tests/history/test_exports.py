import csv
import io
import json
from decimal import Decimal

import pytest

from approvals import exports
from approvals.models import Event
from approvals.queries import history
from benchmarks.fill import fill
from tests.history.conftest import at
from tests.support.dump import tables_holding
from tests.support.lab import REFUND_REPLIES


def download(client, name):
    return b"".join(client.get(f"/history/{name}").streaming_content)


def rows(client, query=""):
    text = download(client, f"export.csv?{query}").decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(text, newline="")))


@pytest.fixture
def edited(lab):
    lab.configure(lines=f"{REFUND_REPLIES}[[graphs.main.rules]]\napprovals = 2")
    approval = lab.ask_about({"action": "refund", "customer": "Zoë", "amount": Decimal("420.00")})
    lab.decide(approval, by="reviewer-1")
    lab.decide(approval, by="reviewer-2", edits={"amount": "-300.50"})
    with at("2026-03-01 23:30:05"):
        lab.decide(approval, by="reviewer-1", note='Said "fine",\nby phone', version=2, work=False)
    lab.work()
    return approval


def test_the_csv_is_made_for_excel(manager, edited):
    manager.cookies["reviewdash_zone"] = "Europe/Berlin"
    response = manager.get("/history/export.csv")
    assert response["Content-Disposition"].startswith('attachment; filename="history-')
    assert b"".join(response.streaming_content).startswith(b"\xef\xbb\xbfdecided_at,outcome,")
    (row,) = rows(manager)
    expected = {
        "decided_at": "2026-03-02 00:30:05",
        "time_zone": "Europe/Berlin",
        "title": "Refund -300.50 to Zoë",
        "amount": "-300.50",
        "note": 'Said "fine",\nby phone',
        "edits": '{"amount": "-300.50"}',
        "asked": '{"action": "refund", "customer": "Zoë", "amount": "420.00"}',
        "delivery": "delivered",
        "thread_status": "finished",
    }
    assert {name: row[name] for name in expected} == expected


def test_json_lines_tell_the_whole_story(manager, edited):
    (record,) = map(json.loads, download(manager, "export.jsonl").splitlines())
    assert (record["asked"]["amount"], record["fields"]["amount"]) == ("420.00", "-300.50")
    assert sorted(vote["voter"] for vote in record["votes"]) == ["reviewer-1", "reviewer-2"]
    assert [vote["voter"] for vote in record["voided_votes"]] == ["reviewer-1"]
    assert record["decided_at"] == "2026-03-01T23:30:05+00:00"


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("=1+1", "'=1+1"),
        ("+49 30 1234", "'+49 30 1234"),
        ("-2+3", "'-2+3"),
        ("@SUM(A1)", "'@SUM(A1)"),
        (" =1", "' =1"),
        ("\tx", "'\tx"),
        ("＝1", "'＝1"),
        ("a;=1+1", "a;'=1+1"),
        ("a\n=1+1", "a\n'=1+1"),
        ("Because:\n- late", "Because:\n- late"),
        ("007", "'007"),
        ("3-4", "'3-4"),
        ("4111111111111111", "'4111111111111111"),
        ("1042", "1042"),
        ("a=b", "a=b"),
        ("a\0\ud800", "a\\u0000\\ud800"),
    ],
)
def test_text_stays_text_in_a_spreadsheet(text, cell):
    assert exports.as_text(text) == cell


@pytest.mark.parametrize("character", ["x", "😀", "\0", ";="])
def test_a_long_cell_is_cut_to_what_excel_holds(character):
    cell = exports.as_text(character * 40_000)
    assert cell.endswith(exports.CUT)
    assert len(cell.encode("utf-16-le")) // 2 <= 32_767


def test_every_text_column_is_guarded_and_odd_values_survive(lab, manager):
    lab.configure()
    lab.decide(lab.start("=A1", thread_id="=A2"), note="=A3")
    lab.decide(lab.ask_about({"amount": float("nan"), "text": "a\0b"}))
    odd, row = rows(manager)
    assert [row[name] for name in ("title", "thread_id", "note", "asked")] == [
        *("'=A1", "'=A2", "'=A3", "'=A1")
    ]
    record = json.loads(download(manager, "export.jsonl").splitlines()[0])
    assert record["asked"] == json.loads(odd["asked"]) == {"amount": "NaN", "text": "a\0b"}


def test_an_export_is_read_a_batch_at_a_time(manager, monkeypatch, django_assert_max_num_queries):
    fill(100, pending=0)
    monkeypatch.setattr(history, "EXPORT_BATCH", 30)
    chunks, sizes = manager.get("/history/export.jsonl").streaming_content, []
    for _ in range(4):
        with django_assert_max_num_queries(5):
            sizes.append(next(chunks).count(b"\n"))
    assert (sizes, list(chunks)) == ([30, 30, 30, 10], [])


def test_an_export_holds_the_filtered_set_and_is_an_event(lab, manager):
    lab.configure()
    rejected = lab.decide(lab.start("a cup"), "reject")
    lab.decide(lab.start("a cup"))
    assert [row["id"] for row in rows(manager, "outcome=rejected&q=cup")] == [str(rejected.id)]
    assert rows(manager, "q=zqcustomer") == []

    event = Event.objects.filter(type="history.exported").earliest("number")
    assert (event.actor, event.channel) == ("manager", "web")
    filters = {"q": True, "outcome": "rejected"}
    assert event.details == {"format": "csv", "filters": filters, "zone": "UTC"}
    assert tables_holding("zqcustomer") == set()
