"""Where each kind of manifest keeps PostgreSQL's settings and limits. resources/deployments.toml has the paths."""

import functools

import msgspec
from msgspec import Struct

from pgcaliper.assets import resource
from pgcaliper.collect.ticket.documents import Syntax
from pgcaliper.collect.ticket.limits import Units


class Format(Struct, frozen=True, forbid_unknown_fields=True):
    """Paths are those of `TreeNode.find`, and patterns are regular expressions."""

    title: str
    syntax: Syntax = "yaml"
    roots: tuple[str, ...] = ("",)
    """Where a server is described. All other paths start there, except those of `signs`, `unless` and `volumes`."""
    signs: dict[str, str] = {}
    """One of these paths, from the top of the document, must have text that matches its pattern."""
    unless: dict[str, str] = {}
    """The same, for a document that is about something else."""
    containers: bool = False
    """Each root is a container, and only those that run PostgreSQL are read."""
    whole: bool = False
    """Each root is a server of its own, and not a part that another document may add to."""

    parameters: tuple[str, ...] = ()
    """Mappings from a setting's name to its value. A later one overrides an earlier one."""
    only_in_first: tuple[str, ...] = ()
    """Settings that no later mapping overrides."""
    pairs: tuple[str, ...] = ()
    """Mappings with a setting's name under one key and its value under another."""
    conf: tuple[str, ...] = ()
    """Text in the syntax of postgresql.conf."""
    command: tuple[str, ...] = ()
    limits: dict[str, tuple[str, ...]] = {}
    """By the key of a fact. The first path that is there counts."""
    units: Units = "kubernetes"
    version: tuple[str, ...] = ()
    instances: str = ""
    volumes: tuple[str, ...] = ()
    """One of them may be mounted on /dev/shm."""
    default_shm: str = ""
    platform: str = ""

    passed_over: tuple[str, ...] = ()
    """What is about something else, such as a sidecar, a replica or a request."""
    sets_itself: tuple[str, ...] = ()
    """Settings that do not have PostgreSQL's default when they are left out."""
    limits_itself: bool = False
    """Whether the container gets a memory limit even if the manifest gives none."""
    caution: str = ""


@functools.cache
def formats() -> tuple[Format, ...]:
    """In the order in which they are tried."""
    return msgspec.toml.decode(resource("deployments.toml").read_bytes(), type=dict[str, tuple[Format, ...]])["format"]
