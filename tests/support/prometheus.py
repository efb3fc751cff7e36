"""Debian's Prometheus and exporters on loopback, and a scripted HTTP server for what goes wrong on the way to one."""

import json
import math
import subprocess
import threading
from contextlib import ExitStack, contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import urllib3

from pgcaliper.access.loopback import free_port
from pgcaliper.access.tools import cache_folder
from tests.benchmarks.figure import seconds
from tests.support.needs import allow_server, eventually, missing
from tests.support.ports import listening
from tests.support.postgres import PASSWORD

UNPACKED = cache_folder() / "monitoring"
_NODE_COLLECTORS = ("cpu", "diskstats", "meminfo", "pressure", "stat", "uname", "vmstat")


def unpacked(path):
    allow_server()
    return UNPACKED / path if (UNPACKED / "complete").exists() else missing(f"{path} (packaging/monitoring_builds.py)")


@contextmanager
def _serving(program, *options, **environment):
    address = f"127.0.0.1:{(port := free_port())}"
    command = [unpacked(f"usr/bin/{program}"), f"--web.listen-address={address}", "--log.level=error", *options]
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: listening(port) or process.poll() is not None)
            assert process.poll() is None, f"{program} did not start"
            yield address
        finally:
            process.kill()


@contextmanager
def running_prometheus(folder, *options, jobs=None, interval=1):
    """Gives its URL. It serves what `folder`/data holds, and scrapes the address of each of the `jobs`."""
    scrapes = [{"job_name": job, "static_configs": [{"targets": [address]}]} for job, address in (jobs or {}).items()]
    config = folder / "prometheus.yml"
    config.write_text(json.dumps({"global": {"scrape_interval": f"{interval}s"}, "scrape_configs": scrapes}))
    storage = f"--storage.tsdb.path={folder / 'data'}", "--storage.tsdb.retention.time=60d"
    with _serving("prometheus", f"--config.file={config}", *storage, *options) as address:
        eventually(lambda: urllib3.request("GET", f"http://{address}/-/ready", retries=False).status == 200)
        yield f"http://{address}"


@contextmanager
def monitored(server, folder):
    """The URL of a Prometheus that scrapes this server and this host, from its first samples on."""
    source = f"postgresql://postgres:{PASSWORD}@127.0.0.1:{server.port}/postgres?sslmode=disable"
    collectors = "--collector.disable-defaults", *(f"--collector.{name}" for name in _NODE_COLLECTORS)
    with ExitStack() as held:
        jobs = {
            "postgres": held.enter_context(_serving("prometheus-postgres-exporter", DATA_SOURCE_NAME=source)),
            "node": held.enter_context(_serving("prometheus-node-exporter", *collectors)),
        }
        # A scrape must end within its interval, which on a busy machine takes more than a second.
        took = [seconds(partial(urllib3.request, "GET", f"http://{jobs['postgres']}/metrics")) for _ in range(2)]
        url = held.enter_context(running_prometheus(folder, jobs=jobs, interval=math.ceil(2 * min(took))))
        await_scrapes(url, 3)
        yield url


def await_scrapes(url, more):
    def count(metric):
        fields = {"query": f"max(count_over_time({metric}[1h])) or vector(0)"}
        answer = urllib3.request("GET", f"{url}/api/v1/query", fields=fields).json()
        return float(answer["data"]["result"][0]["value"][1])

    def scrapes():
        return min(count("node_memory_MemTotal_bytes"), count("pg_stat_database_xact_commit"))

    wanted = scrapes() + more
    eventually(lambda: scrapes() >= wanted)


@contextmanager
def scripted(answer, tls=None):
    """Gives a URL, and the requests that reach it. answer(request) gives a status, a body and headers."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self)
            status, body, headers = answer(self)
            self.send_response(status)
            for name, value in (headers | {"Content-Length": str(len(body))}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        def handle_error(self, *_):
            """The client hangs up on purpose in several tests."""

    with Server(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"{'https://localhost' if tls else 'http://127.0.0.1'}:{server.server_port}", requests
        finally:
            server.shutdown()


def guarding(url, authorization):
    """For `scripted`: a reverse proxy that wants this Authorization header."""

    def answer(request):
        if request.headers.get("Authorization") != authorization:
            return 401, f"Unauthorized: {request.headers.get('Authorization')}".encode(), {}
        parts = urlsplit(request.path)
        passed = urllib3.request("GET", f"{url}{parts.path}?{parts.query}")
        return passed.status, passed.data, {}

    return answer
