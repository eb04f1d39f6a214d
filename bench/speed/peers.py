"""The peers' environments, installed on first use."""

import subprocess
import sys
import venv
from pathlib import Path

import click

from bench.common import ROOT

REQUIREMENTS = {
    "implicit": ("implicit==0.7.3", "pandas", "flask", "granian"),
    "cmfrec": ("cmfrec==3.5.1.post14", "threadpoolctl"),
    "irspack": ("irspack==0.5.2",),
    "lenskit": ("lenskit==2025.8.1", "torch==2.13.0"),
    "spark": ("pyspark==4.3.0", "pandas<3", "pyarrow"),
    "surprise": ("scikit-surprise==1.1.5", "pandas"),
}


def python_of(side: str) -> Path:
    """Sides that need nothing of their own run in our environment."""
    if side not in REQUIREMENTS:
        return Path(sys.executable)
    folder = ROOT / "bench" / ".peers" / side
    python, record, wanted = folder / "bin" / "python", folder / "installed.txt", " ".join(REQUIREMENTS[side])
    if not record.exists() or record.read_text() != wanted:
        click.echo(f"Installing {wanted} into {folder}", err=True)
        venv.create(folder, with_pip=True, symlinks=True)
        if subprocess.run([python, "-m", "pip", "install", "--quiet", *REQUIREMENTS[side]]).returncode:
            raise click.ClickException(f"{side} could not be installed")
        record.write_text(wanted)
    return python
