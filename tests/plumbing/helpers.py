def refusal(site, *arguments, **options):
    """The one sentence with which a command fails."""
    result = site.run(*arguments, check=False, **options)
    assert result.returncode != 0
    assert result.stdout == ""
    (sentence,) = result.stderr.splitlines()
    assert sentence.endswith((".", "?"))
    return sentence


def pause(api, thread_id):
    body = {"graph": "asks", "thread_id": thread_id, "input": {"amount": 5}}
    return api.post("/runs?wait=60", json=body).raise_for_status().json()["status"]


def statuses(site):
    return dict(site.sql("SELECT id, status FROM approvals_thread"))
