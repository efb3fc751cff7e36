"""Debian's sysstat, on a few seconds of this machine."""

import subprocess

from tests.support.prometheus import unpacked

SAMPLES = 3


def _run(program, *arguments, locale="C"):
    libraries = next(unpacked("usr/lib").glob("*/libsensors.so.5")).parent
    environment = {"LD_LIBRARY_PATH": libraries, "LOCPATH": unpacked("locales"), "LC_ALL": locale, "TZ": "UTC"}
    return subprocess.check_output([unpacked(program), *map(str, arguments)], env=environment, text=True)


def record(path):
    _run("usr/lib/sysstat/sadc", "-S", "XALL", 1, SAMPLES + 1, path)
    return path


def sar(path, locale):
    return _run("usr/bin/sar.sysstat", "-A", "-f", path, locale=locale)


def sadf(path, locale, *options):
    return _run("usr/bin/sadf", *options, path, "--", "-A", locale=locale)


def sar_day(date, busy=lambda hour: 10, host="db1"):
    """As sysstat 10 prints it: every hour, up to the next midnight."""
    clock = [f"{hour % 24:02}:00:01" for hour in range(25)]
    cpu = [f"{clock[hour]}  all  {busy(hour):.2f}  0.00  5.00  1.00  0.00  50.00" for hour in range(1, 25)]
    memory = [f"{clock[hour]}  4194304  12582912  75.00  1024  8388608" for hour in range(1, 25)]
    return "\n".join(
        [
            f"Linux 3.10.0-1160.el7.x86_64 ({host}) \t{date} \t_x86_64_\t(16 CPU)\n",
            *(
                "00:00:01  CPU  %user  %nice  %system  %iowait  %steal  %idle",
                *cpu,
                "Average:  all  1  0  5  1  0  50\n",
            ),
            *("00:00:01  kbmemfree  kbmemused  %memused  kbbuffers  kbcached", *memory, ""),
        ]
    )
