"""The ways in which a request can be turned down. Each carries one sentence for a person."""


class Refusal(Exception):
    """Nothing was changed. `status` is what HTTP calls this kind of refusal."""

    status = 400


class Unauthorized(Refusal):
    status = 401


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    status = 409


class Invalid(Refusal):
    status = 422

    def __init__(self, message: str, *, field: str = "") -> None:
        super().__init__(message)
        self.field = field


class ConfigError(Refusal):
    pass
