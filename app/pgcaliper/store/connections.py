"""Saved connections. A password is kept only in the system's keyring, and only when one is handed over."""

import contextlib
from pathlib import Path

import msgspec
import platformdirs
from msgspec import Struct

from pgcaliper.model.assessment import Environment
from pgcaliper.model.errors import Failure
from pgcaliper.model.history import PrometheusAddress
from pgcaliper.model.target import Target
from pgcaliper.store.atomic import write_atomically
from pgcaliper.system import PASSWORD_FILE

_SERVICE = "pgcaliper"


class SavedConnection(Struct, frozen=True):
    name: str
    client: str = ""
    environment: Environment = "production"
    target: Target = Target()


def load_connections() -> list[SavedConnection]:
    """By client and name. A file that cannot be read gives none."""
    with contextlib.suppress(OSError, msgspec.DecodeError, UnicodeError, RecursionError):
        return _read()
    return []


def save_connection(connection: SavedConnection, password: str | None = None) -> None:
    """Replace the one with the same client and name, and its password.

    Without a keyring the connection is still saved, and the Failure says that its password was not.
    """
    for earlier in load_connections():
        if _same(earlier, connection):
            _forget_password(earlier)
    target = connection.target.without_secrets()
    _write([*_others(connection), msgspec.structs.replace(connection, target=target)])
    if password:
        failure = Failure(
            "The connection is saved, but not its password: the system's keyring is missing or locked.",
            f"Type the password when you connect, or put it in {PASSWORD_FILE}.",
        )
        _keep(_account(connection), password, failure)


def delete_connection(connection: SavedConnection) -> None:
    _write(_others(connection))
    _forget_password(connection)


def stored_password(connection: SavedConnection) -> str | None:
    return _stored(_account(connection))


def _stored(account: str) -> str | None:
    import keyring

    # Each keyring raises errors of its own, and a locked or missing one only means that the user is asked.
    with contextlib.suppress(Exception):
        return keyring.get_password(_SERVICE, account)
    return None


def stored_prometheus_secret(address: PrometheusAddress) -> str | None:
    return _stored(_prometheus_account(address))


def keep_prometheus_secret(address: PrometheusAddress, secret: str) -> None:
    failure = Failure("The login was not kept: the system's keyring is missing or locked.", "Give it again next time.")
    _keep(_prometheus_account(address), secret, failure)


def _prometheus_account(address: PrometheusAddress) -> str:
    """Behind each SSH host, one URL is another server."""
    return msgspec.json.encode(["prometheus", address.url, address.user, address.ssh_destination]).decode()


def _keep(account: str, secret: str, failure: Failure) -> None:
    import keyring

    try:
        keyring.set_password(_SERVICE, account, secret)
    except Exception as error:
        raise failure from error


def _forget_password(connection: SavedConnection) -> None:
    import keyring

    with contextlib.suppress(Exception):
        keyring.delete_password(_SERVICE, _account(connection))


def _account(connection: SavedConnection) -> str:
    return msgspec.json.encode([connection.client, connection.name]).decode()


def _same(one: SavedConnection, other: SavedConnection) -> bool:
    return (one.client, one.name) == (other.client, other.name)


def _others(connection: SavedConnection) -> list[SavedConnection]:
    return [saved for saved in load_connections() if not _same(saved, connection)]


def _file() -> Path:
    return platformdirs.user_config_path("pgcaliper", appauthor=False) / "connections.json"


def _read() -> list[SavedConnection]:
    return msgspec.json.decode(_file().read_bytes(), type=list[SavedConnection])


def _write(connections: list[SavedConnection]) -> None:
    # A damaged file may still be mended by hand, so it is set aside and not overwritten.
    with contextlib.suppress(OSError):
        try:
            _read()
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            _file().replace(_file().with_suffix(".damaged"))
    ordered = sorted(connections, key=lambda saved: (saved.client.casefold(), saved.name.casefold()))
    write_atomically(_file(), msgspec.json.format(msgspec.json.encode(ordered)), private=True)
