"""A run that is ready to start: what it will cost, and carrying it out."""

import logging
import uuid
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Generic, Unpack

from qiskit import QuantumCircuit

from qdecide.circuits.transforms.structure import active_qubits
from qdecide.estimators.checks import require_type, whole_number
from qdecide.estimators.errors import InputError
from qdecide.estimators.statistics.seeds import recorded_seed
from qdecide.experiments.backends.device import Device, find_device
from qdecide.experiments.backends.samplers import Sampler
from qdecide.experiments.backends.simulation import local_sampler
from qdecide.experiments.io.files import check_new_folder
from qdecide.experiments.report.versions import versions
from qdecide.experiments.runs.blocks import BlockStore, Scores
from qdecide.experiments.runs.cost import Cost, run_cost
from qdecide.experiments.runs.folder import Manifest, RunFolder
from qdecide.experiments.runs.local import BlockWork, sample_blocks
from qdecide.experiments.runs.options import Progress, RunOptions, checked_options
from qdecide.experiments.runs.seeds import block_stream
from qdecide.experiments.runs.study import Block, Provenance, Result, Study

MAX_BLOCKS = 10**6
MAX_CLBITS = 63


@dataclass(frozen=True)
class Plan(Generic[Result]):
    """A study compiled for a device. Nothing is written or sent before `run`."""

    study: Study[Any, Result]
    device: Device
    compiled: list[QuantumCircuit]
    manifest: Manifest
    out: Path | None = None
    executor: Executor | None = None
    progress: Progress | None = None

    @cached_property
    def cost(self) -> Cost:
        """The jobs, shots, gates and device time that the run takes."""
        return self.cost_of(self.manifest.block_sizes)

    @property
    def expected(self) -> str:
        """What the run should give."""
        return self.study.expectation()

    def cost_of(self, sizes: Iterable[int]) -> Cost:
        """What blocks of these sizes take."""
        return run_cost(self.device, self.compiled, map(cache(self.study.example_block), sizes))

    def blocks(self, start: int = 0) -> Iterator[Block]:
        """Draw the blocks, from the one numbered `start` on."""
        return map(self._draw, range(start, len(self.manifest.block_sizes)))

    def with_folder(self) -> "Plan[Result]":
        """This plan with a folder: the one asked for, or else a new one, whose path is logged."""
        if self.out is not None:
            return self
        path = Path(f"qdecide-run-{self.manifest.id[:8]}").absolute()
        logging.getLogger("qdecide").warning("This run is kept in %s", path)
        return replace(self, out=path)

    def run(self) -> Result:
        """Sample every block and conclude. A run on hardware always keeps a folder."""
        # What cannot be simulated, or sent, is refused before a folder is made.
        _ = self.cost if self.device.kind == "ibm" else self._samplers
        if self.out is None and self.device.kind == "ibm":
            return self.with_folder().run()
        if self.out is None:
            self._simulate(scores := Scores(), None)
            return concluded(self.study, self.manifest, scores, None)
        folder = RunFolder(check_new_folder(self.out))
        with folder.locked():
            if (self.out / "run.json").exists():
                raise InputError(f"{self.out} has just been taken by another run")
            # Only a folder needs the digest, which takes seconds for a whole device's noise.
            manifest = self.manifest.model_copy(update={"noise_digest": self.device.noise_digest})
            folder.create(manifest, self.study, self.compiled)
            return self.finish(folder)

    def finish(self, folder: RunFolder, *, retry: bool = False) -> Result:
        """Sample the blocks that a locked folder lacks, and conclude from all of them."""
        store, scores = BlockStore(folder.path, self.study, self.manifest.block_sizes), Scores()
        # A damaged folder is refused before it is changed.
        store.add_scores(scores)
        if self.manifest.block_sizes != folder.manifest().block_sizes:
            folder.write("run.json", self.manifest)
        if self.device.kind == "ibm":
            from qdecide.experiments.backends.ibm.remote import RemoteRun

            for index in range(len(store.sizes)):
                if not store.has("draws", index):
                    store.write_block(index, self._draw(index))
            RemoteRun(folder, store, self.device.backend, self.compiled, self._report).finish(
                retry=retry
            )
            store.add_scores(scores)
        else:
            self._simulate(scores, store)
        return concluded(self.study, self.manifest, scores, folder.path)

    def _simulate(self, scores: Scores, store: BlockStore | None) -> None:
        """Add the scores of the missing blocks, and keep their draws and bits in `store`."""
        manifest, total = self.manifest, len(self.manifest.block_sizes)
        missing = [block for block in enumerate(manifest.block_sizes) if block[0] not in scores]
        work = BlockWork(
            self.study, self._samplers, manifest.parameters, manifest.seed, bool(store)
        )
        self._report(len(scores), total)
        with closing(sample_blocks(work, missing, self.executor)) as sampled:
            for index, scores[index], kept in sampled:
                if store is not None and kept is not None:
                    store.write_block(index, kept[0])
                    store.write_bits(index, kept[1])
                self._report(len(scores), total)

    def _report(self, done: int, total: int) -> None:
        if self.progress is not None:
            self.progress(done, total)

    def _draw(self, index: int) -> Block:
        rng = block_stream(self.manifest.seed, index, "draw")
        return self.study.draw(self.manifest.block_sizes[index], rng)

    @cached_property
    def _samplers(self) -> list[Sampler]:
        method, threads = self.study.simulation_method(), int(self.executor is not None)
        return [
            local_sampler(self.device, circuit, method=method, threads=threads)
            for circuit in self.compiled
        ]


def plan(study: Study[Any, Result], budget: int, **options: Unpack[RunOptions]) -> Plan[Result]:
    """Prepare `budget` trials of a study (shots, for tomography). It asks and sends nothing.

    Options:
        backend: `"aer"` (the default), a fake or real IBM device's name, or any `BackendV2`.
        seed: an int or a `Generator`, which decides the whole run. By default one is drawn.
        out: a new or empty folder to keep the run in.
        executor: a `concurrent.futures.Executor` to simulate on.
        progress: called with the blocks done and the blocks in all.
    """
    require_type("study", study, Study)
    options = checked_options(budget, options, study.unit)
    budget, device = int(budget), find_device(options["backend"])
    out = None if options["out"] is None else Path(options["out"])
    study = study.adapted(device, budget)
    sizes = checked_blocks(study, budget)
    circuits = study.circuits()
    if (clbits := max(circuit.num_clbits for circuit in circuits)) > MAX_CLBITS:
        raise InputError(f"the circuit measures {clbits} bits, and at most {MAX_CLBITS} are kept")
    compiled = study.compiled(device)
    manifest = Manifest(
        id=uuid.uuid4().hex,
        kind=study.kind,
        backend=device.name,
        backend_kind=device.kind,
        seed=recorded_seed(options["seed"]),
        block_sizes=sizes,
        parameters=[[parameter.name for parameter in each.parameters] for each in circuits],
        layouts=[active_qubits(circuit) for circuit in compiled],
        versions=versions(),
    )
    return Plan(
        study, device, compiled, manifest, out, options.get("executor"), options.get("progress")
    )


def checked_blocks(study: Study[Any, Any], budget: int) -> list[int]:
    """The study's blocks for a budget, unless they are more than any run could finish."""
    most = MAX_BLOCKS * study.block_sizes(min(budget, 10**6))[0]
    return study.block_sizes(whole_number(f"{study.unit} of this study", budget, most=most))


def concluded(
    study: Study[Any, Result], manifest: Manifest, scores: Scores, folder: Path | None
) -> Result:
    """The result of the blocks that have been scored."""
    provenance = Provenance(manifest.backend, manifest.seed, folder)
    return study.conclude([scores[index] for index in sorted(scores)], provenance)
