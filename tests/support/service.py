"""A stand-in for IBM's service on loopback, for the real client. It runs jobs without noise."""

import json
import re
import threading
import time
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import jwt
import numpy as np
from ibm_quantum_schemas.executor.version_2_0 import models
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from qiskit_ibm_runtime.fake_provider.executor.broadcast_sample import broadcast_sample
from qiskit_ibm_runtime.quantum_program.params_converters import QUANTUM_PROGRAM_PARAMS_CONVERTERS

DEVICE = "ibm_standin"
TOKEN = "not-a-real-token-7f3a"
INSTANCE = "crn:v1:bluemix:public:quantum-computing:us-east:a/account:instance::"


class Hangup(Exception):
    """Close the connection without an answer."""


@dataclass
class Job:
    request: dict
    state: dict = field(default_factory=lambda: {"status": "Completed"})

    @property
    def tags(self):
        return self.request["tags"]


class Service:
    """`on_accept(job)` may change a new job, return its reply's HTTP status, or raise Hangup."""

    def __init__(self):
        self.jobs, self.requests = {}, []
        self.on_accept = self.on_request = lambda _: None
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
        }

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, method, path, query, body):
        self.requests.append(f"{method} {path}")
        self.on_request(self.requests[-1])
        if method == "POST" and path.endswith("/jobs"):
            name = f"job{len(self.jobs)}"
            self.jobs[name] = Job(json.loads(body))
            return self.on_accept(self.jobs[name]) or 200, {"id": name, "backend": DEVICE}
        if path.endswith("/jobs"):
            names = [name for name, job in self.jobs.items() if set(query["tags"]) <= set(job.tags)]
            start = int(query.get("offset", [0])[0])
            page = names[start : start + int(query["limit"][0])]
            return 200, {"jobs": [self._describe(name) for name in page], "count": len(names)}
        if found := re.search(r"/jobs/(\w+)/?(\w*)$", path):
            job = self.jobs[found[1]]
            if found[2] == "cancel":
                job.state = {"status": "Cancelled"}
                return 200, {}
            if found[2] == "results":
                return 200, _execute(job) if job.state["status"] == "Completed" else "no result"
            return 200, self._describe(found[1])
        return next(
            ((200, reply) for end, reply in _fixed_replies().items() if re.search(end, path)),
            (404, {}),
        )

    def _describe(self, name):
        job = self.jobs[name]
        return {
            "id": name,
            "backend": DEVICE,
            "state": job.state,
            "tags": job.tags,
            "program": {"id": "executor"},
        }


@cache
def _fixed_replies():
    def snapshot(file):
        return json.loads(Path(FakeManilaV2.dirname, file).read_text()) | {"backend_name": DEVICE}

    now = int(time.time())
    session = jwt.encode({"iat": now, "exp": now + 86400}, "x" * 32)
    instance = {
        "crn": INSTANCE,
        "name": "tests",
        "doc": {"extensions": 1},
        "service_plan_unique_id": "p",
        "tags": [],
    }
    return {
        "/identity/token$": {
            "access_token": session,
            "refresh_token": "",
            "expires_in": 86400,
            "expiration": now + 86400,
        },
        "^/search": {"items": [instance]},
        "^/catalog": {
            "overview_ui": {"en": {"display_name": "open"}},
            "metadata": {"pricing": {"type": "free"}},
        },
        "/backends$": {
            "devices": [{"name": DEVICE, "status": {"name": "online"}, "queue_length": 0}]
        },
        "/configuration$": snapshot(FakeManilaV2.conf_filename),
        "/properties$": snapshot(FakeManilaV2.props_filename),
        "/status$": {"state": True, "status": "active", "length_queue": 0, "backend_version": "1"},
        "/usage$": {},
        "/sessions": {"id": "batch", "backend_name": DEVICE, "mode": "batch"},
    }


def _execute(job):
    """The result depends only on the job's content and place in its run, so runs compare."""
    rng = np.random.default_rng(zlib.crc32(job.tags[1].split("-try")[0].encode()))
    request = models.ParamsModel.model_validate(job.request["params"])
    program, _ = QUANTUM_PROGRAM_PARAMS_CONVERTERS["v2.0"].decoder(request)
    items = []
    for item in program.items:
        if hasattr(item, "samplex"):
            arrays = broadcast_sample(
                item.samplex.finalize(), item.samplex_arguments, item.shape, rng
            )
            values = arrays.pop("parameter_values")
        else:
            arrays, values = {}, item.circuit_arguments
        arrays |= _shots(item.circuit, values, program.shots, rng)
        packed = {name: models.CompressedTensorModel.from_numpy(a) for name, a in arrays.items()}
        items.append(
            models.QuantumProgramResultItemModel(
                results=packed, metadata=models.ItemMetadataModel()
            )
        )
    return models.QuantumProgramResultModel(
        data=items,
        metadata=models.MetadataModel(chunk_timing=[]),
        passthrough_data=request.quantum_program.passthrough_data,
        semantic_role=request.quantum_program.semantic_role,
    ).model_dump_json()


def _shots(circuit, values, shots, rng):
    shape, binds = (), None
    if circuit.parameters:
        shape, columns = values.shape[:-1], values.reshape(-1, values.shape[-1]).T.tolist()
        binds = [dict(zip(circuit.parameters, columns, strict=True))]
    options = {"shots": shots, "memory": True, "seed_simulator": int(rng.integers(2**40))}
    result = AerSimulator().run(circuit, parameter_binds=binds, **options).result()
    outcomes = np.array([[int(key, 16) for key in each.data.memory] for each in result.results])
    return {
        register.name: (
            outcomes.reshape(*shape, shots, 1) >> [circuit.find_bit(bit).index for bit in register]
            & 1
        ).astype(bool)
        for register in circuit.cregs
    }


def _handler(service):
    class Handler(BaseHTTPRequestHandler):
        def reply(self):
            url, body = (
                urlsplit(self.path),
                self.rfile.read(int(self.headers.get("Content-Length", 0))),
            )
            try:
                status, content = service.answer(self.command, url.path, parse_qs(url.query), body)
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
