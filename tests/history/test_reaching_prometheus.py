"""Logins, TLS and SSH, and the message for each way in which reaching a Prometheus fails."""

import base64
import json
import os
import ssl
import subprocess
import threading

import keyring
import pytest
from msgspec.structs import replace

from pgcaliper.access import prometheus as client
from pgcaliper.access.journal import Journal
from pgcaliper.model.errors import Cancelled, Failure
from pgcaliper.model.task import Task
from pgcaliper.model.units import DAY
from pgcaliper.store.connections import keep_prometheus_secret
from pgcaliper.workflows import history
from pgcaliper.workflows.opening import read_assessment
from tests.support.command import pgcaliper
from tests.support.needs import program
from tests.support.prometheus import guarding, scripted

SECRET = "s3cret-of-prometheus"
BASIC = "Basic " + base64.b64encode(f"dba:{SECRET}".encode()).decode()
NOTHING = json.dumps({"status": "success", "data": []}).encode()


def servers_at(url, secret="", task=None, **changes):
    address = replace(history.parse_address(url)[0], **changes)
    with history.connected(address, Journal(), task or Task(), secret=secret) as prometheus:
        return history.catalogue_of(prometheus, DAY).servers


def failure_at(url, *arguments, **options):
    with pytest.raises(Failure) as caught:
        servers_at(url, *arguments, **options)
    assert caught.value.next_step
    assert SECRET not in str(caught.value)
    return caught.value.cause


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (404, b"404 page not found", "has no Prometheus API"),
        (200, b"<html>Grafana</html>", "not as Prometheus's API does"),
        (200, NOTHING, "has no PostgreSQL metrics"),
        (401, b"", "wants a login"),
        (401, b"no org id", "wants a tenant"),
        (503, b'{"error": "TSDB not ready"}', "HTTP 503: TSDB not ready"),
    ],
)
def test_each_answer_names_its_cause(status, body, cause):
    with scripted(lambda _: (status, body, {})) as (url, _):
        assert cause in failure_at(url)


def test_a_closed_port_and_the_wrong_scheme_are_told_apart():
    with scripted(lambda _: (200, NOTHING, {})) as (url, _):
        assert "TLS could not be set up" in failure_at(url.replace("http:", "https:"))
    assert "connection refused" in failure_at(url)


@pytest.mark.parametrize("text", ["", "ftp://db1", "http://", "http://db1:port", "http://a b", f"x://u:{SECRET}@h"])
def test_what_is_no_url_is_refused_without_repeating_it(text):
    with pytest.raises(Failure, match="not the URL of a Prometheus") as caught:
        history.parse_address(text)
    assert SECRET not in str(caught.value)


def test_a_server_that_stalls_is_given_up_and_stop_does_not_wait_for_it(monkeypatch):
    over, task = threading.Event(), Task()
    with scripted(lambda _: (over.wait(), (200, NOTHING, {}))[1]) as (url, _):
        with monkeypatch.context() as patch:
            patch.setattr(client, "LISTING_SECONDS", 0.2)
            assert "did not answer within 0.2 seconds" in failure_at(url)
        threading.Timer(0.1, task.cancel).start()
        with pytest.raises(Cancelled):
            servers_at(url, task=task)
        over.set()


def test_an_answer_is_bounded_in_size(monkeypatch):
    monkeypatch.setattr(client, "LARGEST_ANSWER", 100_000)
    with scripted(lambda _: (200, b" " * 200_000, {})) as (url, _):
        assert "sent an answer of over" in failure_at(url)


def test_a_redirect_is_not_followed():
    with (
        scripted(lambda _: (200, NOTHING, {})) as (elsewhere, reached),
        scripted(lambda request: (302, b"", {"Location": elsewhere + request.path})) as (url, _),
    ):
        assert f"redirects to {elsewhere}" in failure_at(url, SECRET)
    assert not reached


def test_a_password_is_sent_but_never_stored_or_shown(site, tmp_path):
    saved = tmp_path / "a.pgcal"
    with scripted(guarding(site.url, BASIC)) as (url, _):
        assert "refused the login" in failure_at(url, SECRET, user="someone")
        options = "--prometheus", url.replace("//", "//dba@"), "--instance", "pod=orders-2", "-o", saved
        result = pgcaliper("assess", *options, env=os.environ | {history.PASSWORD_VARIABLE: SECRET})
        refused = pgcaliper("assess", "--prometheus", url.replace("//", f"//dba:{SECRET}@"), status=2)
    assert "leave the password out of the URL" in refused.stderr
    assert SECRET not in repr(read_assessment(saved)) + result.stdout + result.stderr + refused.stderr


def test_a_token_comes_from_the_keyring_and_only_for_its_own_url(site, monkeypatch):
    kept = {}
    monkeypatch.setattr(keyring, "set_password", lambda _, account, secret: kept.update({account: secret}))
    monkeypatch.setattr(keyring, "get_password", lambda _, account: kept.get(account))
    guard = guarding(site.url, f"Bearer {SECRET}")
    with scripted(guard) as (url, requests), scripted(guard) as (other, _):
        keep_prometheus_secret(history.parse_address(url)[0], SECRET)
        assert servers_at(url, tenant="shop")
        assert "wants a login" in failure_at(other)
    assert {request.headers["X-Scope-OrgID"] for request in requests} == {"shop"}


def test_a_private_ca_is_trusted_only_when_given(site, tmp_path):
    certificate, key = tmp_path / "ca.crt", tmp_path / "ca.key"
    request = "req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=localhost"
    subprocess.run([program("openssl"), *request.split(), "-out", certificate, "-keyout", key], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with scripted(guarding(site.url, None), tls) as (url, _):
        assert "is not trusted" in failure_at(url)
        assert "is not trusted" in failure_at(url.replace("localhost", "127.0.0.1"), ca_file=str(certificate))
        assert "holds no certificate" in failure_at(url, ca_file=str(key))
        assert servers_at(url, ca_file=str(certificate))


def test_it_is_reached_through_ssh(site, sshd):
    logins = sshd.logins
    assert servers_at(site.url, ssh_destination=sshd.destination)
    assert sshd.logins > logins
    with scripted(lambda _: (200, NOTHING, {})) as (closed, _):
        pass
    assert "The SSH host could not reach" in failure_at(closed, ssh_destination=sshd.destination)
