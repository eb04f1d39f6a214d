"""What events mean, and how lists are served."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field, SecretStr
from pydantic_settings import NoDecode

from likewise.core.data.scale import Scale

_FROM_TEXT = BeforeValidator(lambda value: Scale.parse(value) if isinstance(value, str) else value)


class ServingSettings(BaseModel):
    api_key: SecretStr | None = Field(None, description="The key with every scope.")
    scale: Annotated[Scale | None, NoDecode, _FROM_TEXT] = Field(None, description="The rating scale, as 1..5.")
    weights: dict[str, float] = Field({}, description='Weights of event types, such as {"share": 0.8}.')
