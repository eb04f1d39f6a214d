"""The command as users get it."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

from likewise.core.data.sample_shop import sample_shop
from tests.support.services import environment

ROOT = Path(__file__).parents[2]


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "likewise.cli.main", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported and not imported & {"numpy", "pydantic", "sqlalchemy", "rich"}
    assert "demo" in done.stdout


def test_a_wheel_holds_every_file_and_runs_outside_the_checkout(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    for folder in ("api", "cli", "core", "worker"):
        assert _files(tmp_path / "site" / "likewise" / folder) == _files(ROOT / folder)

    # Without `site`, the editable install is out of sight, and the dependencies are on the path by name.
    paths = [str(tmp_path / "site"), *(path for path in sys.path if path.endswith("site-packages"))]
    env = environment(home=tmp_path / "home") | {"PYTHONPATH": os.pathsep.join(paths)}
    command = [sys.executable, "-S", "-m", "likewise.cli.main", "import", sample_shop(users=5).write(tmp_path)[0]]
    done = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and (tmp_path / "home" / "likewise.db").exists(), done.stderr


def _files(folder):
    return {
        path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts
    }
