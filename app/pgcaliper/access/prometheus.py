"""The read-only part of Prometheus's HTTP API. Every request is a journalled GET, bounded in time and size."""

import re
import ssl
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager
from typing import Generic, NamedTuple, TypeVar
from urllib.parse import urljoin, urlsplit

import msgspec
import urllib3
from msgspec import Struct

from pgcaliper import __version__
from pgcaliper.access.askpass import Prompter
from pgcaliper.access.journal import Journal
from pgcaliper.access.loopback import LOOPBACK, free_port
from pgcaliper.access.ssh import open_ssh
from pgcaliper.model.errors import Failure
from pgcaliper.model.history import Labels, PrometheusAddress
from pgcaliper.model.task import Task
from pgcaliper.model.units import MB, human_size

CONNECT_SECONDS = 10
LISTING_SECONDS = 20
QUERY_SECONDS = 60
LARGEST_ANSWER = 32 * MB
_SERVER_SHARE_OF_TIME = 0.8
"""The server is asked to give up first, so that it does not go on with a query that nobody waits for."""
_POLL_SECONDS = 0.1
_LONGEST_QUOTE = 200
_TOO_MUCH = re.compile(r"too many|exceed|limit|maxPoints|timed out|timeout|memory", re.IGNORECASE)
_WHICH_URL = "Give the address under which /api/v1/query is served, such as http://prometheus:9090."

Data = TypeVar("Data")
SecretSource = Callable[[], str | None]
"""Asked once, when the server wants a login and none was given."""


class LoginRefused(Failure):
    """The server wants a password or a token, or another one."""


class QueryTooLarge(Failure):
    """The same query over a shorter time may succeed."""


class Result(Struct, frozen=True):
    """One series. A point is seconds since the epoch, and a number as text."""

    metric: Labels = {}
    values: list[tuple[float, str]] = []
    value: tuple[float, str] | None = None


class _Results(Struct, frozen=True):
    result: list[Result] | None


class _Success(Struct, Generic[Data], frozen=True):
    status: str
    data: Data


class _Error(Struct, frozen=True):
    error: str


class _Answer(NamedTuple):
    status: int
    location: str
    body: bytes


class Prometheus:
    def __init__(
        self,
        address: PrometheusAddress,
        pool: urllib3.HTTPConnectionPool,
        journal: Journal,
        task: Task,
        secret: str | SecretSource,
        ssh_complaints: Callable[[], str] = str,
    ) -> None:
        self.address, self.task = address, task
        self._pool, self._journal, self._ssh_complaints = pool, journal, ssh_complaints
        self._secret = secret if isinstance(secret, str) else ""
        self._secret_source = None if isinstance(secret, str) else secret

    def series(self, selector: str, start: float, end: float) -> list[Labels]:
        parameters = {"match[]": selector, "start": f"{start:.3f}", "end": f"{end:.3f}"}
        return self._get("series", selector, parameters, _Success[list[Labels]], LISTING_SECONDS)

    def query(self, query: str, at: float) -> list[Result]:
        return self._results("query", query, {"time": f"{at:.3f}"})

    def query_range(self, query: str, start: int, end: int, step: int) -> list[Result]:
        return self._results("query_range", query, {"start": str(start), "end": str(end), "step": str(step)})

    def _results(self, endpoint: str, query: str, times: Mapping[str, str]) -> list[Result]:
        parameters = {"query": query, **times, "timeout": f"{max(round(_SERVER_SHARE_OF_TIME * QUERY_SECONDS), 1)}s"}
        # VictoriaMetrics would replace the last 30 seconds with earlier values. Other servers ignore this.
        parameters["latency_offset"] = "1ms"
        return self._get(endpoint, query, parameters, _Success[_Results], QUERY_SECONDS).result or []

    def _get(
        self, endpoint: str, query: str, parameters: Mapping[str, str], shape: type[_Success[Data]], seconds: float
    ) -> Data:
        url = f"{self.address.url}/api/v1/{endpoint}"
        self._journal.record("http", f"GET {url} {query}")
        answer = self._exchange(urlsplit(url).path, parameters, seconds)
        if answer.status in (401, 403) and (source := self._secret_source):
            self._secret, self._secret_source = source() or "", None
            if self._secret:
                return self._get(endpoint, query, parameters, shape, seconds)
        if answer.status != 200:
            raise self._refusal(answer, url)
        try:
            return msgspec.json.decode(answer.body, type=shape).data
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise Failure(f"{self.address.url} answers, but not as Prometheus's API does.", _WHICH_URL) from None

    def _exchange(self, path: str, parameters: Mapping[str, str], seconds: float) -> _Answer:
        """On a thread, since a socket's timeout notices neither Stop nor a server that sends a byte now and then."""
        future: Future[_Answer] = Future()
        headers, abandoned = self._headers(), threading.Event()

        def fetch() -> None:
            try:
                future.set_result(self._fetch(path, parameters, headers, seconds, abandoned))
            except Exception as error:
                future.set_exception(error)

        self.task.check()
        threading.Thread(target=fetch, name="prometheus", daemon=True).start()
        deadline = time.monotonic() + seconds
        try:
            while not wait([future], _POLL_SECONDS).done:
                self.task.check()
                if time.monotonic() > deadline:
                    raise self._stalled(seconds)
            return future.result()
        except urllib3.exceptions.ReadTimeoutError:
            raise self._stalled(seconds) from None
        except urllib3.exceptions.HTTPError as error:
            raise self._unreachable(error) from None
        finally:
            abandoned.set()

    def _fetch(
        self, path: str, fields: Mapping[str, str], headers: dict[str, str], seconds: float, abandoned: threading.Event
    ) -> _Answer:
        timeout = urllib3.Timeout(connect=CONNECT_SECONDS, read=seconds)
        response = self._pool.request(
            "GET", path, fields=fields, headers=headers, redirect=False, timeout=timeout, preload_content=False
        )
        body = bytearray()
        with response:
            for part in response.stream(decode_content=True):
                body += part
                if len(body) > LARGEST_ANSWER or abandoned.is_set():
                    raise QueryTooLarge(
                        f"{self.address.url} sent an answer of over {human_size(LARGEST_ANSWER)}.",
                        "Name the server by its labels, or read a shorter period.",
                    )
        return _Answer(response.status, response.headers.get("Location", ""), bytes(body))

    def _headers(self) -> dict[str, str]:
        address, secret = self.address, self._secret
        headers = urllib3.make_headers(accept_encoding="gzip", user_agent=f"pgcaliper/{__version__}")
        # Through a tunnel, the connection's own host is this machine.
        headers["Host"] = urlsplit(address.url).netloc
        if address.tenant:
            headers["X-Scope-OrgID"] = _header_value(address.tenant, "tenant")
        if secret and address.user:
            headers |= urllib3.make_headers(basic_auth=f"{address.user}:{secret}", basic_auth_encoding="utf-8")
        elif secret:
            headers["Authorization"] = f"Bearer {_header_value(secret.strip(), 'token')}"
        return headers

    def _stalled(self, seconds: float) -> Failure:
        return Failure(
            f"{self.address.url} accepted the connection, but did not answer within {seconds:g} seconds.",
            "Check its load, or read a shorter period.",
        )

    def _unreachable(self, error: urllib3.exceptions.HTTPError) -> Failure:
        url, errors = self.address.url, urllib3.exceptions
        cause = next((each for each in (*error.args, error.__cause__) if isinstance(each, OSError)), None)
        if refusal := re.search(r"open failed: (.*)", self._ssh_complaints()):
            next_step = "Give the URL as the SSH host sees it, and check that its sshd allows forwarding."
            return Failure(f"The SSH host could not reach {url}: {refusal[1].strip()}.", next_step)
        if isinstance(cause, ssl.SSLCertVerificationError):
            reason = cause.verify_message.rstrip(".")
            next_step = "Use the name in its certificate, and give the certificate of the CA that signed it."
            return Failure(f"The TLS certificate of {url} is not trusted: {reason}.", next_step)
        if isinstance(error, errors.SSLError):
            return Failure(f"TLS could not be set up with {url}.", "Check whether it serves http:// instead.")
        if isinstance(error, errors.NameResolutionError):
            next_step = "Check the spelling, or reach it through SSH."
            return Failure(f"The host name in {url} could not be resolved.", next_step)
        if isinstance(error, errors.ConnectTimeoutError):
            reason = (cause and cause.strerror) or f"no answer within {CONNECT_SECONDS} seconds"
            next_step = "Check the host and the port, or reach it through SSH."
            return Failure(f"No connection could be made to {url}: {reason.lower()}.", next_step)
        return Failure(f"{url} closed the connection, or does not speak HTTP.", _WHICH_URL)

    def _refusal(self, answer: _Answer, requested: str) -> Failure:
        url, status, said = self.address.url, answer.status, self._quoted(answer.body)
        if status in (401, 403):
            if "org id" in said.lower():
                return Failure(f"{url} wants a tenant (HTTP {status}).", "Give the tenant's ID.")
            what = "user name and password" if self.address.user else "token"
            if self._secret:
                return LoginRefused(f"{url} refused the login (HTTP {status}).", f"Check the {what}.")
            return LoginRefused(f"{url} wants a login (HTTP {status}).", "Give a user name and password, or a token.")
        if 300 <= status < 400:
            return Failure(
                f"{url} redirects to {self._quoted(_redirect_target(requested, answer.location).encode())}.",
                "A redirect is never followed, as it could carry the login elsewhere. If that is Prometheus, give it.",
            )
        if status == 404:
            return Failure(f"{url} has no Prometheus API (HTTP 404).", _WHICH_URL)
        kind = QueryTooLarge if status in (413, 504) or (status != 429 and _TOO_MUCH.search(said)) else Failure
        next_step = "Read a shorter period." if kind is QueryTooLarge else "Check the URL, and that server's log."
        return kind(f"{url} answered HTTP {status}{': ' + said if said else ''}.", next_step)

    def _quoted(self, body: bytes) -> str:
        """The start of what the server said. A proxy's error page may repeat the request's headers."""
        try:
            text = msgspec.json.decode(body, type=_Error).error
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            text = "" if body.lstrip().startswith(b"<") else body.decode(errors="replace")
        if self._secret:
            text = re.sub(r"(Basic|Bearer) \S+", r"\1 …", text).replace(self._secret, "…")
        return " ".join(text[:_LONGEST_QUOTE].split()).rstrip(".")


def _header_value(text: str, what: str) -> str:
    if not (text.isascii() and text.isprintable()):
        raise Failure(f"The {what} holds a character that HTTP cannot carry.", "Copy it again.")
    return text


def _redirect_target(requested: str, location: str) -> str:
    try:
        target = urlsplit(urljoin(requested, location))
    except ValueError:
        return "another address"
    return f"{target.scheme}://{target.netloc.rpartition('@')[2]}{target.path.partition('/api/v1')[0]}"


@contextmanager
def open_prometheus(
    address: PrometheusAddress,
    secret: str | SecretSource,
    journal: Journal,
    task: Task,
    prompter: Prompter | None = None,
) -> Iterator[Prometheus]:
    parts = urlsplit(address.url)
    name, secure = parts.hostname or "", parts.scheme == "https"
    host, port = name, parts.port or (443 if secure else 80)
    context = _tls_context(address.ca_file) if secure else None
    complaints: Callable[[], str] = str
    with ExitStack() as held:
        if address.ssh_destination:
            near = free_port()
            forward = f"{LOOPBACK}:{near}:[{name}]:{port}"
            shell = held.enter_context(open_ssh(address.ssh_destination, journal, task, prompter, [forward]))
            host, port, complaints = LOOPBACK, near, shell.link.complaints
        pool = (
            urllib3.HTTPSConnectionPool(host, port, retries=False, ssl_context=context, server_hostname=name)
            if secure
            else urllib3.HTTPConnectionPool(host, port, retries=False)
        )
        yield Prometheus(address, held.enter_context(pool), journal, task, secret, complaints)


def _tls_context(ca_file: str) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file or None)
    except OSError as error:
        reason = "it holds no certificate" if isinstance(error, ssl.SSLError) else str(error.strerror).lower()
        raise Failure(f"{ca_file} cannot be read: {reason}.", "Give the CA's certificate in PEM format.") from None
