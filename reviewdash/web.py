"""The web process: gunicorn, on a socket that the supervisor holds."""

import signal
from typing import Any

from gunicorn.app.base import BaseApplication

from reviewdash import memory

# Requests that wait for a run each hold a thread, and idle threads cost no speed.
THREADS = 64


class WebServer(BaseApplication):  # type: ignore[misc]
    def __init__(self, descriptor: int, processes: int) -> None:
        self.options = {
            "bind": f"fd://{descriptor}",
            "workers": processes,
            "worker_class": "gthread",
            "threads": THREADS,
            "keepalive": 75,  # longer than a proxy's usual 60, so that the proxy hangs up first
            "timeout": 120,
            "graceful_timeout": 20,
            "limit_request_line": 8190,
            "loglevel": "warning",
            "control_socket_disable": True,
            "forwarded_allow_ips": "",  # the settings say which proxy headers to believe
            "when_ready": lambda arbiter: _ignore_ctrl_c(),
            "post_worker_init": _end_waits_at_sigterm,
            "worker_exit": _close_pool,
        }
        super().__init__()

    def load_config(self) -> None:
        for name, value in self.options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        _ignore_ctrl_c()
        from django.urls import get_resolver

        from reviewdash.wsgi import application

        get_resolver().reverse_dict  # noqa: B018 - imports every view before the first request
        memory.settle()
        return application


def _ignore_ctrl_c() -> None:
    """gunicorn would drop requests. The supervisor follows Ctrl-C with SIGTERM, which does not."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _end_waits_at_sigterm(worker: Any) -> None:
    from approvals import waiting

    def stop(number: int, frame: object) -> None:
        worker.handle_exit(number, frame)
        waiting.listener.close()

    signal.signal(signal.SIGTERM, stop)
    signal.siginterrupt(signal.SIGTERM, False)  # as gunicorn had it


def _close_pool(arbiter: object, worker: Any) -> None:
    if worker.booted and not worker.alive:
        from reviewdash.db import close_pool

        close_pool()
