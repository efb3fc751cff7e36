"""The oldest and newest PgBouncer that Debian has, unpacked beside the fetched PostgreSQL for the tests.

Each comes with its own release's libraries and loader, and apt keeps its lists in a temporary folder, so nothing is
installed on the system and root is not needed.
"""

import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from pgcaliper.access.tools import cache_folder

RELEASES = {"oldest": "bullseye", "newest": "forky"}
_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
_ONLY_DEPENDS = [f"--no-{kind}" for kind in ("recommends", "suggests", "conflicts", "breaks", "replaces", "enhances")]


def output(*command: str | Path, folder: Path | None = None) -> str:
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def mirror() -> str | None:
    """The Debian mirror that this machine already uses."""
    if not shutil.which("apt-get") or not _KEYRING.exists():
        return None
    query = ("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian")
    if not output(*query):
        subprocess.run(["apt-get", "update"], capture_output=True)
    return next(iter(output(*query).split()), None)


def private_apt(address: str, release: str, work: Path) -> list[str]:
    """The options with which apt sees only that release, and keeps its lists in `work`."""
    for folder in "lists/partial", "cache":
        (work / folder).mkdir(parents=True)
    (work / "status").touch()
    (work / "sources.list").write_text(f"deb [signed-by={_KEYRING} target=Packages] {address} {release} main\n")
    settings = {
        "Dir::State::Lists": work / "lists",
        "Dir::State::status": work / "status",
        "Dir::Cache": work / "cache",
        "Dir::Etc::SourceList": work / "sources.list",
        "Dir::Etc::SourceParts": work / "none",
    }
    private = [f"-o{name}={value}" for name, value in settings.items()]
    output("apt-get", *private, "update")
    return private


def _download(address: str, release: str, work: Path) -> None:
    private = private_apt(address, release, work)
    direct = output("apt-cache", *private, "depends", *_ONLY_DEPENDS, "pgbouncer").split()
    libraries = [name for name in direct if name.startswith("lib")]
    closure = output("apt-cache", *private, "depends", "--recurse", *_ONLY_DEPENDS, *libraries).splitlines()
    needed = [name for name in closure if name.startswith(("lib", "zlib"))]
    output("apt-get", *private, "download", "pgbouncer", *needed, folder=work)


def _unpack(work: Path, prefix: Path) -> None:
    for package in work.glob("*.deb"):
        output("dpkg-deb", "--extract", package, prefix)
    libraries = sorted({path.parent for pattern in ("libc.so.6", "libevent-2*") for path in prefix.rglob(pattern)})
    loader = next(path for folder in libraries for path in folder.glob("ld-linux*"))
    command = [str(loader), "--library-path", ":".join(map(str, libraries)), str(prefix / "usr/sbin/pgbouncer")]
    launcher = prefix / "pgbouncer"
    launcher.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    launcher.chmod(0o755)


def main() -> None:
    for age, release in RELEASES.items():
        prefix = cache_folder() / f"pgbouncer-{age}"
        if (prefix / "pgbouncer").exists() or not (address := mirror()):
            continue
        print(f"Fetching PgBouncer from Debian {release} into {prefix}", flush=True)
        prefix.mkdir(parents=True, exist_ok=True)
        try:
            with tempfile.TemporaryDirectory() as work:
                _download(address, release, Path(work))
                _unpack(Path(work), prefix)
        except subprocess.CalledProcessError as error:
            # The tests that need it say that it is missing, and fail in CI.
            print(f"It could not be fetched: {error.stderr.strip()}", file=sys.stderr)


if __name__ == "__main__":
    main()
