"""Check what pyproject.toml promises. It needs uv, and runs in a clone.

python -m verification.installation wheels           every platform installs with no compiler
python -m verification.installation floors [TEST...] the tests pass at the least versions declared
"""

import os
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

ROOT = Path(__file__).parent.parent
PYTHONS = "3.11", "3.12", "3.13", "3.14"
PLATFORMS = (
    "x86_64-unknown-linux-gnu",
    "aarch64-unknown-linux-gnu",
    "aarch64-apple-darwin",
    "x86_64-pc-windows-msvc",
)
RESOLVE = ["uv", "pip", "compile", "--quiet", "pyproject.toml", "--only-binary", ":all:"]


def wheels() -> bool:
    resolved = True
    for python, platform in product(PYTHONS, PLATFORMS):
        target = ["--all-extras", "--python-version", python, "--python-platform", platform]
        done = subprocess.run([*RESOLVE, *target], cwd=ROOT, capture_output=True, text=True)
        ecos = "with" if "\necos==" in done.stdout else "without"
        print(python, platform, done.stderr if done.returncode else f"resolves, {ecos} ECOS")
        resolved &= not done.returncode
    return resolved


def floors(tests: list[str]) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        pins, environment = Path(folder, "floors.txt"), Path(folder, "environment")
        python = environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
        lowest = ["--all-extras", "--resolution", "lowest-direct", "--python-version", PYTHONS[0]]
        install = ["uv", "pip", "install", "--quiet", "--python", python, "--requirements", pins]
        for step in (
            [*RESOLVE, *lowest, "--output-file", pins],
            ["uv", "venv", "--quiet", "--python", PYTHONS[0], environment],
            [*install, "--editable", ".", "hypothesis", "mpmath", "pytest", "pytest-xdist"],
        ):
            subprocess.run(step, cwd=ROOT, check=True)
        return not subprocess.run(
            [python, "-m", "pytest", "-q", "-n", "auto", *tests], cwd=ROOT
        ).returncode


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["wheels"]:
            sys.exit(not wheels())
        case ["floors", *tests]:
            sys.exit(not floors(tests))
        case _:
            sys.exit(__doc__)
