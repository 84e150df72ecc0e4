"""Starting a run, and following it."""

import json
import secrets

from django.http import HttpResponse
from django.shortcuts import redirect, render

from approvals import config, values
from approvals.errors import Refusal
from approvals.models import Role
from approvals.queries import inbox, stories, visible
from approvals.services import runs
from approvals.templatetags.pages import thread_url
from approvals.views.access import Request, requires


@requires()
def show(request: Request) -> HttpResponse:
    user, thread = request.user, visible.thread(request.user, request.GET.get("id", ""))
    stamp = f"{thread.log_length}-{thread.status}"
    if request.GET.get("seen") == stamp:
        return HttpResponse(status=204)
    context = {
        "thread": thread,
        "stamp": stamp,
        "outcome": stories.progress(user, thread),
        "approvals": stories.related(user, thread=thread),
        "page": stories.timeline(user, thread, request.GET.get("cursor")),
    }
    return render(request, "threads/thread.html", context)


@requires(Role.REQUESTER)
def own(request: Request) -> HttpResponse:
    page = inbox.runs(request.user, request.GET.get("cursor"))
    return render(request, "threads/runs.html", {"page": page})


@requires(Role.REQUESTER)
def start(request: Request) -> HttpResponse:
    graphs = {name: graph for name, graph in config.current().graphs.items() if not graph.callback}
    if request.method != "POST":
        name = request.GET.get("graph") or next(iter(graphs), "")
        context = {"graphs": graphs, "form": _suggestion(name) if name else {}}
        return render(request, "threads/start.html", context)
    form = request.POST
    try:
        thread = runs.start(
            form.get("graph", ""),
            form.get("thread_id", "").strip(),
            runs.parse_input(form.get("input", "")),
            actor=request.actor,
            new_turn="new_turn" in form,
        )
    except Refusal as refusal:
        refused = {"graphs": graphs, "form": form, "refusal": refusal}
        return render(request, "threads/start.html", refused, status=refusal.status)
    return redirect(thread_url(thread.id))


def _suggestion(name: str) -> dict[str, str]:
    graph = config.current().graph(name)
    return {
        "graph": name,
        "thread_id": f"{graph.thread_prefix or ''}{secrets.token_hex(3)}",
        "input": json.dumps(values.to_json(graph.example), indent=2, ensure_ascii=False),
    }
