"""Playwright on the machine's Chromium."""

import asyncio
import inspect
import os
import shutil
import sys
from contextlib import contextmanager
from functools import wraps

import pytest

NAMES = (
    f"{sys.prefix}/bin/chromium",  # where `make` puts one without root
    *("chromium", "chromium-browser", "google-chrome"),
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]
PATIENCE_MS = 60_000


def find_chromium():
    """$CHROMIUM, or the machine's. None leaves Playwright to use its own download."""
    return os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, NAMES)), None)


def require_chromium():
    """Fail unless it starts."""
    with chromium():
        pass


@contextmanager
def chromium():
    with _playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=find_chromium(), args=OFFLINE)
        try:
            yield launched
        finally:
            launched.close()


@contextmanager
def _playwright():
    """Playwright, with its event loop counted as running only while it does run.

    Left alone it marks the loop as running between calls too. Django then refuses queries and
    swaps its connection for another, and `asyncio.run` fails, in every later test.
    """
    from playwright._impl import _sync_base
    from playwright.sync_api import _generated, expect, sync_playwright

    expect.set_options(timeout=PATIENCE_MS)
    playwright = sync_playwright().start()
    loop = asyncio.get_running_loop()
    asyncio._set_running_loop(None)

    def in_loop(function):
        @wraps(function)
        def call(*args, **kwargs):
            __tracebackhide__ = True
            before = asyncio._get_running_loop()
            asyncio._set_running_loop(loop)
            try:
                return function(*args, **kwargs)
            finally:
                asyncio._set_running_loop(before)

        return call

    with pytest.MonkeyPatch.context() as patch:
        for owner, name, member in _members(_sync_base, _generated):
            if isinstance(member, property):
                patch.setattr(owner, name, property(in_loop(member.fget), member.fset))
            elif inspect.isfunction(member):
                patch.setattr(owner, name, in_loop(member))
        try:
            yield playwright
        finally:
            in_loop(playwright.stop)()


def _members(*modules):
    """The public members of the classes that these modules define."""
    return [
        (owner, name, member)
        for module in modules
        for _, owner in inspect.getmembers(module, inspect.isclass)
        if owner.__module__ == module.__name__
        for name, member in vars(owner).items()
        if not name.startswith("_") or name in {"__enter__", "__exit__"}
    ]
