"""What jobs take on an IBM device, and how large they may be. Fake devices are costed alike."""

from collections.abc import Sequence
from functools import cached_property

from qiskit.providers import BackendV2

from qdecide.circuits.transforms.structure import two_qubit_gates
from qdecide.experiments.backends.packing import Capacity, PackedJob
from qdecide.experiments.backends.runner import Cost, Program
from qdecide.experiments.backends.scheduling import duration

# The service's limit for a job, and the shots of a row that every IBM device accepts.
MAX_JOB_SHOTS, MAX_ROW_SHOTS = 10_000_000, 100_000
# Bounds the size of a request, whose parameter values travel with it.
MAX_JOB_VALUES = 500_000
# The life of a batch on the Open plan. Jobs get half of it, since their time is only estimated.
BATCH_SECONDS = 600
MAX_JOB_SECONDS = BATCH_SECONDS / 2
# IBM's rule of thumb for its usage is about 2 s a job, and a wait between shots.
_JOB_SECONDS = 2.0
_DEFAULT_REP_DELAY = 250e-6
# The trouble of one more row beside that of one more job, which waits for the rate limit and in the
# queue, for a circuit with parameters and for one without. They only decide how rows are packed.
_ROW_COST, _CIRCUIT_COST = 1 / 10_000, 1 / 200


class DeviceTime:
    """The limits and the cost of a program's jobs. Without a backend, no time is given."""

    def __init__(self, backend: BackendV2 | None, program: Program) -> None:
        self._backend, self._circuits = backend, program.circuits

    @cached_property
    def capacities(self) -> dict[str, Capacity]:
        """What one job may hold of each circuit."""
        shots = getattr(self._backend, "max_shots", None) or MAX_ROW_SHOTS
        capacities = {}
        for name, circuit in self._circuits.items():
            # A circuit without parameters travels whole for every row.
            values = circuit.num_parameters or max(circuit.size(), 1)
            row_cost = _ROW_COST if circuit.num_parameters else _CIRCUIT_COST
            in_time = max(1, int((MAX_JOB_SECONDS - _JOB_SECONDS) / self._shot_seconds[name]))
            capacities[name] = Capacity(
                max(1, MAX_JOB_VALUES // values), shots, min(MAX_JOB_SHOTS, in_time), row_cost
            )
        return capacities

    def seconds(self, job: PackedJob) -> float:
        """Estimate the device time of a job."""
        each = self._shot_seconds
        return _JOB_SECONDS + sum(p.rows * p.shots * each[p.circuit] for p in job.pieces)

    def cost(self, jobs: Sequence[PackedJob]) -> Cost:
        """Count what these jobs take."""
        return Cost(
            jobs=len(jobs),
            shots=sum(job.total_shots for job in jobs),
            two_qubit_gates=tuple(map(two_qubit_gates, self._circuits.values())),
            device_seconds=sum(map(self.seconds, jobs)) if self._backend else None,
        )

    @cached_property
    def _shot_seconds(self) -> dict[str, float]:
        wait = getattr(self._backend, "default_rep_delay", None) or _DEFAULT_REP_DELAY
        if self._backend is None:
            return dict.fromkeys(self._circuits, wait)
        target = self._backend.target
        return {name: wait + duration(each, target) for name, each in self._circuits.items()}
