"""Where things are kept, and how training runs."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, SecretStr
from pydantic_settings import NoDecode

from likewise.core.models.registry import DEFAULT_MODELS, check_model_name


def _model_names(value: Any) -> tuple[str, ...]:
    names = value.split(",") if isinstance(value, str) else value
    return tuple(check_model_name(name.strip()) for name in names)


class OperatingSettings(BaseModel):
    home: Path = Field(Path("likewise-data"), description="The data folder.")
    database_url: SecretStr | None = Field(None, description="By default SQLite in the data folder.")
    redis_url: SecretStr | None = Field(None, description="Redis or Valkey, for tasks and the cache.")
    model_store: str | None = Field(None, description="A folder or an s3:// URL; by default in the data folder.")
    models: Annotated[tuple[str, ...], NoDecode, BeforeValidator(_model_names)] = Field(
        DEFAULT_MODELS, description="The models of a version, separated by commas. The first is the default."
    )
    model_settings: dict[str, Any] = Field({}, description='Fixed settings, such as {"ials.factors": 128}.')
    goal: str | None = Field(None, description="What counts as a hit in tuning: rating, any, or an event type.")
    retrain: bool = Field(True, description="Train in the background, when enough is new or on the schedule.")
