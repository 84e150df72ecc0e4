import pytest
from django.core.management import CommandError, call_command

from reviewdash import mail
from tests.channels.conftest import CARDS, webhook

EMAIL = {"EMAIL_URL": "smtp://mail.invalid", "EMAIL_FROM": "approvals@example.com"}


def test_check_passes_channels_that_are_set_up(lab, settings, mailbox, slack, receiver, capsys):
    settings.REVIEWDASH_URL = "https://review.example.com"
    lab.configure(lines=CARDS, more=webhook(receiver))
    call_command("check")
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("variables", "complaint"),
    [
        ({**EMAIL, "EMAIL_URL": "mail.invalid:25"}, "EMAIL_URL must look like"),
        ({**EMAIL, "EMAIL_URL": "smtp://me:s3cret/x@mail.invalid"}, "percent-encoded"),
        ({**EMAIL, "EMAIL_FROM": ""}, "EMAIL_FROM must be an address"),
        ({**EMAIL, "EMAIL_FROM": "Approvals"}, "EMAIL_FROM must be an address"),
        ({"SLACK_BOT_TOKEN": "xoxb-s3cret"}, "need SLACK_SIGNING_SECRET"),
        ({"SLACK_SIGNING_SECRET": "s3cret"}, "needs SLACK_BOT_TOKEN"),
        ({"SLACK_BOT_TOKEN": "xapp-s3cret", "SLACK_APP_TOKEN": "xapp-1"}, "begins with xoxb-"),
        ({"SLACK_BOT_TOKEN": "xoxb-1", "SLACK_APP_TOKEN": "xoxb-s3cret"}, "begins with xapp-"),
    ],
)
def test_check_fails_and_names_the_variable(lab, settings, capsys, variables, complaint):
    for name, value in variables.items():
        setattr(settings, name, value)
    with pytest.raises(CommandError, match="A channel cannot work"):
        call_command("check")
    report = capsys.readouterr().err
    assert (complaint in report, "s3cret" in report) == (True, False)


def test_a_missing_webhook_secret_fails_check_but_lets_the_site_start(lab, receiver, capsys):
    lab.configure(more=webhook(receiver, "UNSET_SECRET"))
    with pytest.raises(CommandError):
        call_command("check")
    assert "UNSET_SECRET is not set" in capsys.readouterr().err
    call_command("prepare")


def test_check_warns_of_links_that_lead_nowhere_and_of_no_channel(lab, slack, capsys):
    call_command("check")
    report = capsys.readouterr().err
    assert ("Set REVIEWDASH_URL" in report, "no card is posted" in report) == (True, True)


@pytest.mark.parametrize(
    ("url", "port", "starttls", "tls"),
    [
        ("smtp://mail.invalid", 25, False, False),
        ("SMTP://me:pw@localhost:1025/", 1025, False, False),
        ("smtp://me:pw@mail.invalid:587", 587, True, False),
        ("smtp+tls://mail.invalid", 587, True, False),
        ("smtps://mail.invalid:587", 587, True, False),
        ("smtps://mail.invalid", 465, False, True),
        ("smtp://me:pw@mail.invalid:465", 465, False, True),
        ("smtp+ssl://mail.invalid:2465", 2465, False, True),
    ],
)
def test_a_password_goes_to_another_machine_only_over_tls(url, port, starttls, tls):
    server = mail.server(url)
    assert (server["port"], server["use_tls"], server["use_ssl"]) == (port, starttls, tls)


def test_an_address_as_the_user_needs_no_encoding():
    server = mail.server("smtp://me@example.com:a%2Fb+c@mail.invalid")
    assert (server["username"], server["password"]) == ("me@example.com", "a/b+c")
