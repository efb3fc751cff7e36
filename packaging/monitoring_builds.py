"""Debian's Prometheus, exporters and sysstat, unpacked beside the fetched PostgreSQL for the tests.

Nothing is installed on the system, so no service starts and root is not needed.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from pgbouncer_builds import mirror, output, private_apt

from pgcaliper.access.tools import cache_folder

RELEASE = "bookworm"
PACKAGES = (
    "prometheus",
    "prometheus-postgres-exporter",
    "prometheus-node-exporter",
    "sysstat",
    "libsensors5",
    "locales",
)
LOCALES = ("de_DE", "en_US")


def _unpack(address: str, work: Path, prefix: Path) -> None:
    output("apt-get", *private_apt(address, RELEASE, work), "download", *PACKAGES, folder=work)
    for package in work.glob("*.deb"):
        output("dpkg-deb", "--extract", package, prefix)
    (prefix / "locales").mkdir(exist_ok=True)
    for name in LOCALES:
        sources = f"I18NPATH={prefix / 'usr/share/i18n'}"
        output("env", sources, "localedef", "-i", name, "-f", "UTF-8", prefix / "locales" / f"{name}.UTF-8")
    (prefix / "complete").touch()


def main() -> None:
    prefix = cache_folder() / "monitoring"
    if (prefix / "complete").exists() or not (address := mirror()):
        return
    print(f"Fetching Prometheus, its exporters and sysstat from Debian {RELEASE} into {prefix}", flush=True)
    prefix.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory() as work:
            _unpack(address, Path(work), prefix)
    except subprocess.CalledProcessError as error:
        # The tests that need them say that they are missing, and fail in CI.
        print(f"They could not be fetched: {error.stderr.strip()}", file=sys.stderr)


if __name__ == "__main__":
    main()
