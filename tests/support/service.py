"""A stand-in for IBM's service on loopback, for the real client.

It is as strict as the service's documentation: it validates circuits, limits the rate of jobs,
counts each instance's time, ends batches, and answers 404 for what it does not have. Its clock can
be put forward, so that a test waits for nothing.
"""

import json
import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import jwt
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from support.service_jobs import Job

DEVICE = "ibm_standin"
TOKEN = "not-a-real-token-7f3a"
INSTANCE = "crn:v1:bluemix:public:quantum-computing:us-east:a/account:instance::"
OTHER_INSTANCE = INSTANCE.replace(":instance:", ":other:")
JOBS_A_MINUTE = 5
BATCH_SECONDS = 600
NOT_FOUND = 404, {"errors": [{"message": "not found"}]}


class Hangup(Exception):
    """Close the connection without an answer."""


@dataclass
class Batch:
    is_open: bool = True
    ends: float = float("inf")


@dataclass
class Service:
    """The service, with one device.

    `on_request(line)` may raise Hangup or return an HTTP status to refuse with. `on_accept(job)`
    may change a new job, return its reply's HTTP status, or raise Hangup. `readout` holds the
    probabilities of reading a 0 as 1 and a 1 as 0. `quota` is each instance's time in seconds.
    """

    quota: float = 600
    readout: tuple = (0.0, 0.0)
    seed: int = 0
    is_retired: bool = False
    jobs: dict = field(default_factory=dict)
    batches: dict = field(default_factory=dict)
    refusals: list = field(default_factory=list)

    def __post_init__(self):
        self.on_accept = self.on_request = lambda _: None
        self._skipped = 0.0
        self.use_device(FakeManilaV2)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _handler(self))
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        base = f"http://127.0.0.1:{self._server.server_port}"
        # Without IAM_URL the client would sign in at IBM. It leaves an "experimental" URL as it is.
        self.environment = {
            "IAM_URL": base,
            "GLOBAL_SEARCH_URL": f"{base}/search",
            "GLOBAL_CATALOG_URL": f"{base}/catalog",
            "QISKIT_IBM_URL": f"{base}/experimental",
            "QISKIT_IBM_TOKEN": TOKEN,
            "QISKIT_IBM_INSTANCE": INSTANCE,
            "QISKIT_IBM_CHANNEL": "ibm_quantum_platform",
            # The client would otherwise inspect the whole stack for every request.
            "USAGE_DATA_OPT_OUT": "True",
        }

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def use_device(self, fake):
        self.configuration, self.properties = (
            json.loads(Path(fake.dirname, file).read_text()) | {"backend_name": DEVICE}
            for file in (fake.conf_filename, fake.props_filename)
        )

    def monotonic(self):
        return time.monotonic() + self._skipped

    def sleep(self, seconds):
        self._skipped += seconds

    @property
    def shots(self):
        """Every shot that it was asked for, by the requests themselves."""
        return sum(job.shots for job in self.jobs.values())

    def answer(self, method, path, query, body, instance):
        if status := self.on_request(f"{method} {path}"):
            return self._refuse(status, "refused by the test")
        if path.endswith("/jobs"):
            if method == "POST":
                return self._accept(json.loads(body), instance)
            return self._list(query, instance)
        if found := re.search(r"/jobs/(\w+)/?(\w*)$", path):
            return self._about_job(*found.groups(), instance)
        if found := re.search(r"/sessions/?(\w*)$", path):
            return self._about_batch(method, found[1])
        if path.endswith("/usage"):
            used = self._used(instance, self.monotonic())
            return 200, {"usage_limit_seconds": self.quota, "usage_consumed_seconds": used}
        replies = self._fixed_replies().items()
        return next(((200, reply) for end, reply in replies if re.search(end, path)), NOT_FOUND)

    def _refuse(self, status, reason):
        self.refusals.append(reason)
        return status, {"errors": [{"message": reason}]}

    def _accept(self, request, instance):
        now, batch = self.monotonic(), self.batches.get(request.get("session_id"))
        if sum(job.created > now - 60 for job in self.jobs.values()) >= JOBS_A_MINUTE:
            return self._refuse(429, "too many jobs")
        if self.is_retired or batch is None or not batch.is_open or now > batch.ends:
            return self._refuse(400, "the batch is closed")
        job = Job(request, instance, created=now)
        job.starts = max([now, *(other.ends for other in self.jobs.values())])
        seconds = 2 + job.shots * self.configuration["default_rep_delay"] * 1e-6
        batch.ends = min(batch.ends, job.starts + BATCH_SECONDS)
        if reason := job.fault(self.configuration, self.properties):
            job.state = {"status": "Failed", "reason": reason, "reason_code": 1517}
        elif job.starts + seconds > batch.ends:
            job.state = {"status": "Failed", "reason": "its batch has ended", "reason_code": 1217}
        elif seconds > min(request.get("cost", 10_800), self.quota - self._used(instance)):
            job.state = {"status": "Cancelled", "reason": "out of time", "reason_code": 1305}
        job.ends = job.starts + (0 if job.state else seconds)
        self.jobs[name := f"job{len(self.jobs)}"] = job
        return self.on_accept(job) or 200, {"id": name, "backend": DEVICE}

    def _used(self, instance, until=float("inf")):
        own = [job for job in self.jobs.values() if job.instance == instance and job.ends <= until]
        return sum(job.ends - job.starts for job in own)

    def _list(self, query, instance):
        names = [
            name
            for name, job in self.jobs.items()
            if job.is_seen_by(instance) and set(query.get("tags", ())) <= set(job.tags)
        ]
        start = int(query.get("offset", [0])[0])
        page = names[start : start + int(query["limit"][0])]
        return 200, {"jobs": [self._describe(name) for name in page], "count": len(names)}

    def _about_job(self, name, action, instance):
        if name not in self.jobs or not (job := self.jobs[name]).is_seen_by(instance):
            return NOT_FOUND
        status = self._describe(name)["state"]["status"]
        if action == "cancel":
            if status not in ("Queued", "Running"):
                return 409, {}
            job.state = {"status": "Cancelled"}
        if action == "results":
            return 200, job.answer(
                self.readout, self.seed
            ) if status == "Completed" else "no result"
        return 200, self._describe(name)

    def _about_batch(self, method, name):
        if method == "POST":
            self.batches[name := f"batch{len(self.batches)}"] = Batch()
        if name not in self.batches:
            return NOT_FOUND
        if method == "PATCH":
            self.batches[name].is_open = False
        return 200, {"id": name, "backend_name": DEVICE, "mode": "batch"}

    def _describe(self, name):
        job, now = self.jobs[name], self.monotonic()
        status = "Queued" if now < job.starts else "Running" if now < job.ends else "Completed"
        return {
            "id": name,
            "backend": DEVICE,
            "state": job.state or {"status": status},
            "tags": job.tags,
            "program": {"id": "executor"},
        }

    def _fixed_replies(self):
        now = int(time.time())
        instance = {"doc": {"extensions": 1}, "service_plan_unique_id": "p", "tags": []}
        replies = {
            "/identity/token$": {
                "access_token": jwt.encode({"iat": now, "exp": now + 86400}, None, "none"),
                "refresh_token": "",
                "expires_in": 86400,
                "expiration": now + 86400,
            },
            "^/search": {
                "items": [
                    instance | {"crn": crn, "name": crn} for crn in (INSTANCE, OTHER_INSTANCE)
                ]
            },
            "^/catalog": {
                "overview_ui": {"en": {"display_name": "open"}},
                "metadata": {"pricing": {"type": "free"}},
            },
        }
        if self.is_retired:
            return replies | {"/backends$": {"devices": []}}
        return replies | {
            "/backends$": {
                "devices": [{"name": DEVICE, "status": {"name": "online"}, "queue_length": 0}]
            },
            "/configuration$": self.configuration,
            "/properties$": self.properties,
            "/status$": {
                "state": True,
                "status": "active",
                "length_queue": 0,
                "backend_version": "1",
            },
        }


def _handler(service):
    class Handler(BaseHTTPRequestHandler):
        def reply(self):
            url, instance = urlsplit(self.path), self.headers.get("Service-CRN")
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            try:
                status, content = service.answer(
                    self.command, url.path, parse_qs(url.query), body, instance
                )
            except Hangup:
                return
            data = (content if isinstance(content, str) else json.dumps(content)).encode()
            with suppress(ConnectionError):  # The client may have been killed.
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(data)))
                self.end_headers()
                self.wfile.write(data)

        do_GET = do_POST = do_PATCH = do_DELETE = reply

        def log_message(self, *arguments):
            pass

    return Handler
