import re


def refusal(site, *arguments, **options):
    """The one sentence with which a command fails."""
    result = site.run(*arguments, check=False, **options)
    assert result.returncode != 0
    assert result.stdout == ""
    (sentence,) = result.stderr.splitlines()
    assert sentence.endswith((".", "?"))
    return sentence


def statuses(site):
    return dict(site.sql("SELECT id, status FROM approvals_thread"))


def printed_passwords(site):
    """By name, from the demo's latest start."""
    return dict(re.findall(r"^ +([a-z][\w-]*) +([\w-]{12}) ", site.log(), re.MULTILINE))
