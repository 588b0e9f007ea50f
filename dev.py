"""Sets up `.venv` and runs one task in it. It needs only Python 3.14 or later.

python dev.py demo            run the demo
python dev.py test [ARGS]     run the tests side by side, passing ARGS to pytest
python dev.py gpu [ARGS]      run the CUDA tests and the GPU benchmarks, and write gpu.md
python dev.py lint            ruff, mypy and import-linter
python dev.py wheels          check that the dependencies have wheels on every platform
"""

import os
import subprocess
import sys
import venv
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parent
BIN = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin")
KAMINPAR = ROOT / ".venv" / "kaminpar"
MAX_TEST_PROCESSES = 6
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
    # Compiling every package takes longer than installing it. Python keeps what it compiles on
    # import, unless it is told not to.
    compiling = ["--compile-bytecode"] if os.environ.get("PYTHONDONTWRITEBYTECODE") else []
    run("uv", "pip", "install", "--quiet", *compiling, "--python", BIN.parent, *wanted)
    if os.name != "nt" and not KAMINPAR.exists():
        set_up_kaminpar()


def set_up_kaminpar():
    """In an environment of its own, since its newest wheels are for Python 3.13."""
    command = [BIN / "uv", "venv", "--quiet", "--python", "3.13", "--no-project", KAMINPAR]
    if subprocess.run(command, check=False).returncode:
        print("There is no Python 3.13 for KaMinPar, so Mt-KaHyPar stands in.", file=sys.stderr)
    else:
        run("uv", "pip", "install", "--quiet", "--python", KAMINPAR, "--group", "kaminpar")


def run_gpu(*arguments):
    """A GPU's machine often has no network, so this uses the packages that are there already."""
    has_venv = any(BIN.glob("pytest*"))
    if not (has_venv or (find_spec("torch") and find_spec("pydantic"))):
        set_up("--editable", ".", "--group", "dev")
        has_venv = True
    run("python" if has_venv else sys.executable, "-m", "benchmarks.gpu", *arguments)


def main(task="", *arguments):
    if task == "gpu":
        run_gpu(*arguments)
        return
    if task not in ("demo", "test", "lint", "wheels"):
        sys.exit(__doc__)
    if task == "test":
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # The tests start Python many times.
    set_up("--editable", *(["."] if task == "demo" else [".[text]", "--group", "dev"]))
    if task == "demo":
        run("gpart", "demo")
        print(f"\nThe gpart command is in {BIN}. Activate .venv to have it on your PATH.")
    elif task == "test":
        # One process more than there are cores, since many tests wait for a server.
        processes = min((os.cpu_count() or 1) + 1, MAX_TEST_PROCESSES)
        one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
        run("pytest", f"--numprocesses={processes}", *arguments, env=one_thread)
    elif task == "lint":
        run("ruff", "check", ".")
        run("ruff", "format", "--check", ".")
        run("mypy")
        run("lint-imports")
    else:
        for platform in PLATFORMS:
            run(
                *("uv", "pip", "compile", "--quiet", "pyproject.toml", "--only-binary", ":all:"),
                *("--python-platform", platform, "--python-version", "3.14"),
                stdout=subprocess.DEVNULL,
                env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": "15.0"},
            )
            print(f"{platform}: every dependency has a wheel")


if __name__ == "__main__":
    main(*sys.argv[1:])
