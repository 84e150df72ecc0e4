import pytest
from django.core.management import CommandError, call_command

from approvals import config
from approvals.errors import ConfigError
from tests.sign_in.conftest import MAPPING


def test_sound_settings_pass_however_the_issuer_is_written(sso, provider, settings, capsys):
    for ending in ("", "/", "/.well-known/openid-configuration"):
        settings.OIDC_ISSUER = provider.url + ending
        call_command("check")
        assert "Graphs: main" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("changes", "text", "flaw"),
    [
        ({"OIDC_CLIENT_SECRET": ""}, MAPPING, "also needs OIDC_CLIENT_SECRET"),
        ({"OIDC_ISSUER": "http://id.invalid"}, MAPPING, "must be an https address"),
        ({}, "", "would admit nobody"),
        (
            {"OIDC_ISSUER": "", "OIDC_CLIENT_ID": "", "OIDC_CLIENT_SECRET": ""},
            "[sign_in]\npasswords = false",
            "nobody can sign in",
        ),
    ],
)
def test_check_names_what_is_wrong(sso, lab, settings, changes, text, flaw):
    for name, value in changes.items():
        setattr(settings, name, value)
    lab.configure(more=text)
    with pytest.raises(CommandError, match=flaw):
        call_command("check")


def test_check_asks_the_provider(sso, settings):
    settings.OIDC_ISSUER += "/wrong-realm"
    with pytest.raises(CommandError, match=r"cannot read .*wrong-realm.*404"):
        call_command("check")


def test_a_misspelt_role_is_an_error():
    with pytest.raises(ConfigError, match=r"reviewers.*'reviewer'"):
        config.parse('[sign_in.roles]\nreviewers = ["staff"]')
