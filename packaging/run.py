#!/usr/bin/env python3
"""Set pgcaliper up from this checkout, then run it. Needs only Python 3.11 or newer.

demo [OPTIONS]     the demo
app [ARGUMENTS]    pgcaliper itself
test [ARGUMENTS]   lint, types, the layer check and all tests; with arguments, only pytest
test --quick       lint, types, the layer check and the tests that need no server
test-windows       the tests of the Windows build, under Wine; with `bundle`, of its bundle
benchmark [NAMES]  the speed benchmark
screenshots        remake the guide's pictures and the sample report
bundle             build the self-contained bundle into dist/, and smoke-test it
"""

import hashlib
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036 - this file is what an older Python meets first
    sys.exit("pgcaliper needs Python 3.11 or newer.")

import system_packages

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if sys.platform == "win32" else "bin")
PYTHON = PROGRAMS / "python"
SERVER_VERSIONS = ("9.5", "9.6", "10", "12", "14", "15", "16", "17", "18")


def run(*command: str | Path, folder: Path | None = ROOT) -> None:
    """End with the command's status if it fails. It gets Ctrl-C itself, and is given the time to clean up."""
    child = subprocess.Popen(command, cwd=folder)
    if sys.platform == "win32":
        # The console hands these to the child as well, and they cannot be sent on.
        for number in signal.SIGINT, signal.SIGBREAK:
            signal.signal(number, lambda _received, _frame: None)
    else:
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, lambda received, _frame: child.send_signal(received))
    if child.wait():
        sys.exit(child.returncode)


def prepare_environment(requirements: str) -> None:
    pins = ROOT / "packaging" / requirements
    wanted = hashlib.sha256(pins.read_bytes() + (ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()
    stamp = ENVIRONMENT / f"{requirements}.installed"
    if stamp.is_file() and stamp.read_text() == wanted:
        return
    print(f"Installing the pinned requirements into {ENVIRONMENT}", flush=True)
    if not shutil.which("pip", path=PROGRAMS):
        system_packages.require(system_packages.VENV)
        run(sys.executable, "-m", "venv", ENVIRONMENT)
    run(PYTHON, "-m", "pip", "install", "--quiet", "--requirement", pins)
    run(PYTHON, "-m", "pip", "install", "--quiet", "--no-deps", "--editable", ROOT)
    # As pip does for an ordinary install.
    run(PYTHON, "-m", "compileall", "-q", "app")
    stamp.write_text(wanted)


def prepare_for_development(*, with_postgres: bool = True) -> None:
    system_packages.require(*system_packages.QT, *system_packages.DEVELOPMENT)
    prepare_environment("requirements-dev.txt")
    os.environ["PATH"] = f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"
    if with_postgres:
        run(PYTHON, "-m", "pgcaliper", "fetch-tools")


def on_virtual_display(*command: str | Path) -> None:
    if sys.platform == "linux":
        os.environ["QT_QPA_PLATFORM"] = "xcb"
        command = ("xvfb-run", "--auto-servernum", "--server-args=-screen 0 2560x1440x24 -dpi 96", *command)
    run(*command)


def app(arguments: list[str]) -> None:
    if os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
        system_packages.require(*system_packages.QT)
    prepare_environment("requirements.txt")
    run(PYTHON, "-m", "pgcaliper", *arguments, folder=None)


def shell_files() -> list[Path]:
    scripts = [path for folder in ("packaging", "resources", "tests") for path in (ROOT / folder).rglob("*.sh")]
    return sorted([*scripts, *ROOT.glob(".ci/run")])


def test(arguments: list[str]) -> None:
    quick = "--quick" in arguments
    # Without bytecode, every worker and every command that a test runs would compile the source again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    prepare_for_development(with_postgres=not quick)
    if not quick:
        run(PYTHON, "-m", "pgcaliper", "fetch-tools", *SERVER_VERSIONS)
        run(PYTHON, "packaging/pgbouncer_builds.py")
        run(PYTHON, "packaging/patroni_build.py")
        run(PYTHON, "packaging/monitoring_builds.py")
    if arguments in ([], ["--quick"]):
        # A quick run does not list the hundreds of tests that it skips.
        # The tests with servers spend much of their time waiting, so they have a third worker.
        arguments = ["-q", "--dist", "worksteal", *(["-n", "auto", "--quick", "-rfE"] if quick else ["-n", "3"])]
        run(PROGRAMS / "ruff", "check", ".")
        run(PROGRAMS / "ruff", "format", "--check", ".")
        run("shellcheck", *shell_files())
        run(PROGRAMS / "mypy")
        run(PROGRAMS / "lint-imports")
    on_virtual_display(PYTHON, "-m", "pytest", *arguments)


def development_script(arguments: list[str]) -> None:
    prepare_for_development()
    on_virtual_display(PYTHON, *arguments)


def test_windows(arguments: list[str]) -> None:
    system_packages.require(*system_packages.WINE)
    prepare_for_development()
    on_virtual_display(PYTHON, "-m", "tests.windows.prefix")
    tests = "tests/windows/bundle_under_wine.py" if arguments == ["bundle"] else "tests/windows/under_wine.py"
    on_virtual_display(PYTHON, "-m", "pytest", "-q", tests, *(arguments if arguments != ["bundle"] else ()))


def bundle() -> None:
    if sys.platform == "linux":
        development_script(["packaging/bundle/build.py"])
        run(PYTHON, "-m", "pytest", "-q", "tests/packaging/smoke_bundle.py")
    else:
        prepare_environment("requirements-dev.txt")
        run(PYTHON, "packaging/bundle/build.py")


def main() -> None:
    match sys.argv[1:]:
        case ["demo", *arguments]:
            app(["demo", *arguments])
        case ["app", *arguments]:
            app(arguments)
        case ["test", *arguments]:
            test(arguments)
        case ["test-windows", *arguments]:
            test_windows(arguments)
        case ["benchmark", *arguments]:
            development_script(["packaging/monitoring_builds.py"])
            development_script(["-m", "tests.benchmarks", *arguments])
        case ["screenshots", *arguments]:
            development_script(["-m", "tests.screenshots", *arguments])
        case ["bundle"]:
            bundle()
        case ["-h" | "--help"]:
            print(__doc__)
        case _:
            print(__doc__, file=sys.stderr)
            sys.exit(2)


if __name__ == "__main__":
    main()
