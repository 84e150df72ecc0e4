"""Fit for production as they stand. What may differ comes from the environment."""

from pathlib import Path
from urllib.parse import urlsplit

from csp.constants import NONE, SELF

from reviewdash import environment
from reviewdash.db.config import database
from reviewdash.postgres import PrivatePostgres

REVIEWDASH_HOME = environment.home()
REVIEWDASH_CONFIG = environment.config()
REVIEWDASH_URL = environment.url()
# Seconds after which a silent process loses its locks, so that others settle within a minute.
REVIEWDASH_SILENCE_LIMIT = environment.number("REVIEWDASH_SILENCE_LIMIT", 50, least=3)

_package = Path(__file__).parent
_https = REVIEWDASH_URL.startswith("https:")
_host = urlsplit(REVIEWDASH_URL).hostname or ""

DEBUG = False
SECRET_KEY = environment.secret_key()
ROOT_URLCONF = "reviewdash.urls"
WSGI_APPLICATION = "reviewdash.wsgi.application"
TIME_ZONE = "UTC"
USE_I18N = False

INSTALLED_APPS = [
    # Ours come first, so that their commands and templates win.
    "reviewdash",
    "approvals",
    # No autodiscovery: other apps' admin pages would let an admin edit who signs in as whom.
    "django.contrib.admin.apps.SimpleAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "csp",
    "django_filters",
    "django_htmx",
    "ninja",
    "pgtrigger",
    "procrastinate.contrib.django",
]

MIDDLEWARE = [
    "reviewdash.middleware.health",
    "reviewdash.middleware.known_host",
    "django.middleware.security.SecurityMiddleware",
    "reviewdash.middleware.body_limit",
    "reviewdash.middleware.api_shortcut",
    # The rest is for browsers.
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "approvals.views.zones.reader_zone",
]

# Templates and static files

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        # A wheel has them inside the package, where APP_DIRS finds them.
        "DIRS": [] if (_package / "templates").is_dir() else [_package.parent / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    },
]
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True  # no collectstatic step

# Database

DATABASES = {
    "default": database(
        environment.database_url() or PrivatePostgres(REVIEWDASH_HOME).url(),
        pool_size=environment.number("REVIEWDASH_POOL_SIZE", 16, least=2),
    )
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
PGTRIGGER_SCHEMA = "reviewdash"
PROCRASTINATE_AUTODISCOVER_MODULE_NAME = ""
# In the database, so that all web processes count sign-in attempts together.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "reviewdash_cache",
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    }
}

# Signing in

AUTH_USER_MODEL = "approvals.User"
AUTHENTICATION_BACKENDS = ["reviewdash.accounts.Backend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "/"
ACCOUNT_ADAPTER = "reviewdash.accounts.AccountAdapter"
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_LOGOUT_REDIRECT_URL = LOGIN_URL
SOCIALACCOUNT_ADAPTER = "reviewdash.oidc.SocialAdapter"
OIDC_ISSUER = environment.text("OIDC_ISSUER")
OIDC_CLIENT_ID = environment.text("OIDC_CLIENT_ID")
OIDC_CLIENT_SECRET = environment.text("OIDC_CLIENT_SECRET")
# We speak no TLS, so an https address means that a proxy stands in front.
ALLAUTH_TRUSTED_PROXY_COUNT = environment.number("REVIEWDASH_PROXIES", int(_https), least=0)

# Channels. Each is off until it has these.

EMAIL_URL = environment.text("EMAIL_URL")
EMAIL_FROM = DEFAULT_FROM_EMAIL = environment.text("EMAIL_FROM")
EMAIL_BACKEND = "reviewdash.mail.Backend"
SLACK_BOT_TOKEN = environment.text("SLACK_BOT_TOKEN")
SLACK_SIGNING_SECRET = environment.text("SLACK_SIGNING_SECRET")
SLACK_APP_TOKEN = environment.text("SLACK_APP_TOKEN")
SLACK_API_URL = environment.text("SLACK_API_URL") or "https://slack.com/api/"

# Security

ALLOWED_HOSTS = [f"[{_host}]" if ":" in _host else _host, "localhost", "127.0.0.1", "[::1]"]
CSRF_TRUSTED_ORIGINS = [REVIEWDASH_URL]
CSRF_COOKIE_SECURE = SESSION_COOKIE_SECURE = SECURE_SSL_REDIRECT = _https
SESSION_COOKIE_NAME = "reviewdash_session"  # cookies ignore ports, and Django sites are common
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https") if _https else None
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if _https else 0
# Whether HSTS covers subdomains, or is preloaded, is for the domain's owner to say.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
DATA_UPLOAD_MAX_MEMORY_SIZE = 10 * 1024 * 1024
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [NONE],
        "script-src": [SELF],
        "style-src": [SELF],
        "img-src": [SELF, "data:"],
        "font-src": [SELF],
        "connect-src": [SELF],
        "form-action": [SELF],
        "base-uri": [NONE],
        "frame-ancestors": [NONE],
    }
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "approvals": {"level": "INFO"},
        "reviewdash": {"level": "INFO"},
        "django": {"handlers": [], "level": "WARNING"},
        "django.request": {"level": "ERROR"},  # a 4xx is the client's news
        "psycopg.pool": {"level": "ERROR"},  # it warns several times a second in an outage
    },
}
