"""Where Slack posts clicks, unless it uses Socket Mode."""

import json

from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST
from slack_sdk.signature import SignatureVerifier

from approvals.channels.slack import clicks
from approvals.errors import Invalid


@csrf_exempt
@require_POST
def actions(request: HttpRequest) -> HttpResponse:
    if not settings.SLACK_SIGNING_SECRET:
        raise Http404
    verifier = SignatureVerifier(settings.SLACK_SIGNING_SECRET)
    if not verifier.is_valid_request(request.body, request.headers):
        return _refuse("The signature is wrong, or more than five minutes old.", 401)
    if "ssl_check" in request.POST:  # Slack tries the certificate now and then.
        return HttpResponse()
    try:
        clicks.receive(json.loads(request.POST.get("payload", "")))
    except (json.JSONDecodeError, Invalid):
        return _refuse("This is not an interaction with one of reviewdash's cards.", 400)
    return HttpResponse()


def _refuse(text: str, status: int) -> HttpResponse:
    return HttpResponse(text, content_type="text/plain", status=status)
