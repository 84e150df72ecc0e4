"""What the environment asks for. Needs no Django, so the supervisor can read it too."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from reviewdash.errors import SetupError

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8000


def home() -> Path:
    return _path("REVIEWDASH_HOME", ".reviewdash")


def config() -> Path:
    return _path("REVIEWDASH_CONFIG", "reviewdash.toml")


def database_url() -> str:
    """The users' own database, or nothing where reviewdash runs a private one."""
    return text("DATABASE_URL")


def url(host: str = DEFAULT_HOST, port: int = DEFAULT_PORT) -> str:
    """The address that people use: REVIEWDASH_URL, or else the one being listened on."""
    given = text("REVIEWDASH_URL").rstrip("/")
    if not given:
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    with suppress(ValueError):
        parts = urlsplit(given)
        extras = parts.path or parts.query or parts.fragment or parts.username
        if parts.scheme in {"http", "https"} and parts.hostname and parts.port != 0 and not extras:
            usual_port = ":443" if parts.scheme == "https" else ":80"
            return f"{parts.scheme}://{parts.netloc.lower().removesuffix(usual_port)}"
    raise SetupError(
        f"REVIEWDASH_URL must be an address with no path, such as https://review.example.com, "
        f"not {given!r}."
    )


def concurrency() -> int:
    return number("REVIEWDASH_CONCURRENCY", 16, least=1)


def web_processes() -> int:
    return number("REVIEWDASH_WEB_PROCESSES", 1, least=1)


def number(name: str, default: int, *, least: int) -> int:
    given = text(name) or str(default)
    if not given.isdecimal() or int(given) < least:
        raise SetupError(f"{name} must be a whole number, {least} or more, not {given!r}.")
    return int(given)


def secret_key() -> str:
    if given := text("REVIEWDASH_SECRET_KEY"):
        return given
    path = home() / "secret_key"
    try:
        if not path.exists():
            _create_once(path, secrets.token_urlsafe(50))
        return path.read_text().strip()
    except OSError as error:
        raise SetupError(f"Cannot keep a secret key in {path.parent}: {error.strerror}.") from None


def make_home(path: Path) -> None:
    """Create a home that only its owner can read, and that git leaves alone."""
    try:
        if not path.is_dir():
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
            (path / ".gitignore").write_text("*\n")
    except OSError as error:
        raise SetupError(f"Cannot create the home {path}: {error.strerror}.") from None


def _create_once(path: Path, text: str) -> None:
    # A link appears whole or not at all, so processes that start together agree on one key.
    make_home(path.parent)
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
        draft.write(text)
        draft.flush()
        os.link(draft.name, path)


def text(name: str) -> str:
    return os.environ.get(name, "").strip()


def _path(name: str, default: str) -> Path:
    return Path(text(name) or default).expanduser().absolute()
