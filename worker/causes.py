"""What a training's record says of an exception."""

from likewise.core.errors import LikewiseError


def cause_of(error: BaseException) -> str:
    text = str(error) if isinstance(error, LikewiseError) else f"{type(error).__name__}: {error}"
    return text.removesuffix(": ")[:1000]
