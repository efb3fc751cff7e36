"""What tests need from the machine, and waiting for things to happen."""

import os
import shutil
import time

import pytest

SERVER_PROGRAMS = {"postgres", "initdb", "pgbouncer", "sshd", "etcd", "prometheus"}
PATIENCE = 50
"""Seconds before a wait fails. Only a failing test waits this long, so it allows for a very busy machine."""
STOPS = int(os.environ.get("PGCALIPER_TEST_STOPS", "3"))
"""Scales the tests that press Stop at random moments."""
quick = False
"""Set by --quick."""


def examples(count):
    """How many examples a property test tries. A quick run tries the first tenth of them."""
    return max(count // 10, min(count, 5)) if quick else count


def allow_server():
    if quick:
        pytest.skip("needs a server")


def missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def program(name):
    if name in SERVER_PROGRAMS:
        allow_server()
    return shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"])) or missing(name)


def eventually(condition, timeout=PATIENCE):
    """The first true value of condition(); fails when none comes."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return value
