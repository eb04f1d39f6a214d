"""The table of model settings is made from their declarations. Run this file to rewrite it."""

from pathlib import Path

from likewise.core.models.registry import MODEL_NAMES, model_class

PAGE = Path(__file__).parents[2] / "docs" / "models.md"
MARK = "<!-- settings -->\n"


def table():
    models = {}
    for name in MODEL_NAMES:
        for setting, field in model_class(name).params_class.model_fields.items():
            models.setdefault((setting, field.default, field.description), []).append(f"`{name}`")
    rows = [
        f"| {', '.join(names)} | `{setting}` | {'' if default is None else default} | {meaning} |\n"
        for (setting, default, meaning), names in sorted(models.items(), key=lambda row: (len(row[1]) == 1, row[1]))
    ]
    return "| models | setting | default | meaning |\n|---|---|---|---|\n" + "".join(rows)


def test_the_page_lists_every_setting():
    assert PAGE.read_text().partition(MARK)[2] == table()


if __name__ == "__main__":
    PAGE.write_text(PAGE.read_text().partition(MARK)[0] + MARK + table())
