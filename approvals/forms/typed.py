"""What someone typed into a form that cannot be taken, so that they can have it back."""

from django.http import HttpRequest

from approvals import markup
from approvals.forms.decision import digest_of

BOXES = ("note", "reason", "input", "edit", "value")  # Never a password or a token.


def texts(request: HttpRequest) -> list[tuple[str, str, str]]:
    """Each box's name, label and text. Another site may not put its words on our page."""
    if request.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin":
        return []
    sent = {name: str(text) for name, text in request.POST.items()}
    return [
        (name, markup.words(name.split(".", 1)[-1]), text)
        for name, text in sent.items()
        if name.partition(".")[0] in BOXES
        and text.strip()
        and digest_of(text) != sent.get(f"was.{name.removeprefix('edit.')}")
    ]
