"""Errors that users can act on. The CLI prints them, and the API turns them into problem documents."""

from pydantic import ValidationError


class LikewiseError(Exception):
    """The message names the cause."""


class InputError(LikewiseError, ValueError):
    """A bad value, file or setting."""

    def __init__(self, message: str, *, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field

    @classmethod
    def from_validation(cls, error: ValidationError, prefix: str = "") -> "InputError":
        first = error.errors(include_url=False)[0]
        field = prefix + ".".join(map(str, first["loc"]))
        cause = first["msg"].removeprefix("Value error, ")
        if first["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            cause = "unknown name"
        return cls(f"{field}: {cause}" if field else cause, field=field or None)


class NotFoundError(LikewiseError, LookupError):
    """The thing named does not exist."""


class ConflictError(LikewiseError):
    """A valid request that cannot be met as things stand, such as one for a model that was not trained."""


class UnavailableError(LikewiseError):
    """The database or the model store is away; trying again later can work."""
