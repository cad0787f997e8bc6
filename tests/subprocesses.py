import os
import subprocess
import sys
from pathlib import Path

REPOSITORY = Path(__file__).parents[1]


def python(code, **environment):
    """What the code prints in a new interpreter."""
    run = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        cwd=REPOSITORY,
    )
    assert run.returncode == 0, run.stderr
    return run.stdout
