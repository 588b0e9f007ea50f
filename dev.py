"""Sets up `.venv` and runs one task in it. It needs only Python 3.11 or later.

python dev.py demo            run the demo
python dev.py test [ARGS]     run the tests, passing ARGS to pytest
python dev.py lint            ruff, mypy and import-linter
python dev.py wheels          check that the dependencies have wheels on every platform
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
BIN = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin")
PLATFORMS = [
    "x86_64-manylinux_2_28",
    "aarch64-manylinux_2_28",
    "aarch64-apple-darwin",
    "x86_64-pc-windows-msvc",
]


def run(program, *arguments, **options):
    status = subprocess.run([BIN / program, *arguments], cwd=ROOT, check=False, **options)
    if status.returncode:
        sys.exit(status.returncode)


def set_up(*wanted):
    if not any(BIN.glob("uv*")):
        venv.create(BIN.parent, with_pip=True)
        run("python", "-m", "pip", "install", "--quiet", "uv")
    print("Installing into .venv ...", file=sys.stderr)
    run("uv", "pip", "install", "--quiet", "--compile-bytecode", "--python", BIN.parent, *wanted)


def main(task="", *arguments):
    if task not in ("demo", "test", "lint", "wheels"):
        sys.exit(__doc__)
    set_up("--editable", *(["."] if task == "demo" else [".[text]", "--group", "dev"]))
    if task == "demo":
        run("gpart", "demo")
        print(f"\nThe gpart command is in {BIN}. Activate .venv to have it on your PATH.")
    elif task == "test":
        run("pytest", *arguments)
    elif task == "lint":
        run("ruff", "check", ".")
        run("ruff", "format", "--check", ".")
        run("mypy")
        run("lint-imports")
    else:
        for platform in PLATFORMS:
            run(
                *("uv", "pip", "compile", "--quiet", "pyproject.toml", "--only-binary", ":all:"),
                *("--python-platform", platform, "--python-version", "3.11"),
                stdout=subprocess.DEVNULL,
                env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": "15.0"},
            )
            print(f"{platform}: every dependency has a wheel")


if __name__ == "__main__":
    main(*sys.argv[1:])
