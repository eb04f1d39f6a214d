"""The one settings class, and its check for mistyped names."""

import os
import re
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from likewise.core.errors import InputError
from likewise.core.settings.operating import OperatingSettings
from likewise.core.settings.serving import ServingSettings

PREFIX = "LIKEWISE_"


class Settings(BaseSettings, OperatingSettings, ServingSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, extra="forbid")


def load_settings(**overrides: Any) -> Settings:
    known = [PREFIX + name.upper() for name in Settings.model_fields]
    for name in os.environ:
        if name.upper().startswith(PREFIX) and name.upper() not in known:
            close = get_close_matches(name.upper(), known, n=1, cutoff=0.8)
            raise InputError(f"unknown setting {name}" + (f"; did you mean {close[0]}?" if close else ""))
    try:
        return Settings(**overrides)
    except ValidationError as error:
        problem = InputError.from_validation(error)
        raise InputError(f"setting {_variable(str(problem))}", field=problem.field) from None
    except SettingsError as error:
        name = str(error).split('"')[1]  # pydantic-settings names the field in its text alone
        raise InputError(f"setting {_variable(name)}: it must be JSON", field=name) from None


def _variable(text: str) -> str:
    """With the field that it starts with named as users set it."""
    return re.sub(r"^\w+", lambda field: PREFIX + field[0].upper(), text)
