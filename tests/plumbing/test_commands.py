import io

import pytest
from django.core.management import call_command

from approvals.errors import Refusal
from approvals.models import Token, User
from approvals.services.people import token_digest
from reviewdash.postgres import PrivatePostgres
from tests.plumbing.helpers import refusal
from tests.support.site import PASSWORD


@pytest.fixture
def run(db, monkeypatch):
    def run(*arguments, stdin=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(stdin))
        call_command(*arguments, stdout=(output := io.StringIO()))
        return output.getvalue()

    return run


@pytest.mark.parametrize("ending", ["", "\n", "\r\n"])
def test_adduser_takes_the_password_without_its_line_end(run, ending):
    roles = ["--role", "Reviewer", "--role", "manager", "--group", "finance"]
    run("adduser", "finance-1", *roles, "--password-stdin", stdin=f" {PASSWORD}{ending}")
    user = User.objects.get()
    assert (user.roles, user.groups) == (["manager", "reviewer"], ["finance"])
    assert user.check_password(f" {PASSWORD}")


def test_adduser_without_a_terminal_or_a_password_makes_an_account_for_tokens(run):
    assert "with no password" in run("adduser", "shop", "--role", "requester")
    assert not User.objects.get().has_usable_password()


@pytest.mark.parametrize(
    ("arguments", "stdin", "cause"),
    [
        (["--role", "boss"], "", "no role 'boss'"),
        (["--role", "admin", "--password-stdin"], "", "held no password"),
        (["--role", "admin", "--password-stdin"], "1234\n", "too short"),
        (["--role", "admin", "--email", "nowhere"], "", "valid email"),
    ],
)
def test_adduser_names_what_is_wrong_and_adds_nobody(run, arguments, stdin, cause):
    with pytest.raises(Refusal, match=cause):
        run("adduser", "someone", *arguments, stdin=stdin)
    assert not User.objects.exists()


def test_a_token_is_shown_once_then_listed_and_revoked_by_its_prefix(run):
    run("adduser", "shop", "--role", "requester")
    kept = run("token", "shop").strip()
    secret = run("token", "Shop", "--label", "nightly", "--expires-in", "90d").strip()

    listing = run("token", "shop", "--list")
    assert secret not in listing
    prefix, *facts = listing.splitlines()[1].split()
    assert {"expires", "nightly"} <= set(facts)

    run("token", "shop", "--revoke", prefix)
    assert Token.objects.get(revoked_at=None).digest == token_digest(kept)
    with pytest.raises(Refusal, match="no such token"):
        run("token", "shop", "--revoke", "")


def test_any_command_can_be_the_first_and_leaves_no_postgres_running(asking_site):
    site = asking_site(database_url=None)
    site.run("adduser", "shop", "--role", "requester")

    result = site.run("token", "shop")

    assert result.stdout.startswith("rd_")
    assert (len(result.stdout.split()), result.stderr) == (1, "")
    assert PrivatePostgres(site.home).pid() is None


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["sevre"], "did you mean serve?"),
        (["serve", "--port", "http"], "not a number"),
        (["adduser", "someone"], "--role"),
        (["token", "nobody"], "no user 'nobody'"),
        (["start", "nope", "--thread-id", "a", "--input", "{}"], "no graph 'nope'"),
        (["start", "asks", "--thread-id", "a", "--input", "{"], "not valid JSON"),
    ],
)
def test_a_mistake_on_the_command_line_is_one_sentence(asking_site, arguments, cause):
    assert cause in refusal(asking_site(), *arguments)


def test_check_names_the_graph_that_does_not_load(asking_site):
    assert "Graphs: asks." in asking_site().run("check").stdout

    site = asking_site('[graphs.broken]\npath = "broken.py:graph"\n', {"broken.py": "1 / 0"})
    sentence = refusal(site, "check")
    assert "broken" in sentence
    assert "division by zero" in sentence


def test_help_lists_the_commands_and_creates_no_home(make_site):
    site = make_site(database_url=None)
    listed = {line.split()[0] for line in site.run("--help").stdout.splitlines() if line}
    assert {"demo", "serve", "worker", "migrate", "check", "adduser", "token", "start"} <= listed
    assert not site.home.exists()
