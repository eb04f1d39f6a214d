import re
from pathlib import Path

import pytest

from likewise.core.errors import InputError
from likewise.core.settings import Settings, load_settings

PAGE = Path(__file__).parents[2] / "docs" / "settings.md"


def test_the_docs_list_every_setting_with_its_default(monkeypatch):
    rows = dict(re.findall(r"^\| `(LIKEWISE_\w+)` \| (.*?) ?\|", PAGE.read_text(), re.MULTILINE))
    assert set(rows) == {f"LIKEWISE_{name.upper()}" for name in Settings.model_fields}
    defaults = load_settings()
    assert all(
        f"LIKEWISE_{name.upper()}" in rows and rows[f"LIKEWISE_{name.upper()}"] for name, value in defaults if value
    )
    for name, default in rows.items():
        monkeypatch.setenv(name, default.strip("`"))
    assert load_settings() == defaults


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("LIKEWISE_MODELS", "ials,best", "LIKEWISE_MODELS: unknown model 'best'"),
        ("LIKEWISE_WORKERS", "0", "LIKEWISE_WORKERS: .*greater than"),
        ("LIKEWISE_MODEL_SETTINGS", "factors=3", "LIKEWISE_MODEL_SETTINGS: it must be JSON"),
        ("LIKEWISE_REDIS_URL", "cache:hunter2", "must start with redis://"),
        ("LIKEWISE_MODEL_STORE", "s3://me:hunter2@bucket", "AWS_"),
        ("LIKEWISE_RETRAINS", "1", "did you mean LIKEWISE_RETRAIN"),
    ],
)
def test_a_bad_setting_is_named(monkeypatch, name, value, cause):
    monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=cause) as raised:
        load_settings()
    assert "hunter2" not in str(raised.value)
