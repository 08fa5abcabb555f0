"""Circuits in files: a user's OpenQASM or QPY, and QPY inside the project's own records."""

import base64
import io
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator
from qiskit import QuantumCircuit, qasm2, qpy
from qiskit.circuit import CircuitInstruction, Delay, Instruction, Operation

from qdecide.circuits.transforms.structure import substituted
from qdecide.circuits.transforms.user import StateSource
from qdecide.estimators.errors import InputError
from qdecide.experiments.io.files import PathLike, as_path, read_limited, read_text

MAX_CIRCUIT_MEGABYTES = 20
MAX_DECLARED_BITS = 100_000
_DELAY = "qdecide.delay."


def read_circuit(path: PathLike) -> QuantumCircuit:
    """Read the one circuit in an OpenQASM 2, OpenQASM 3 or QPY file.

    Args:
        path: The file, of at most 20 MB. Its content decides its format, and its suffix does not.

    Returns:
        The circuit, with the file's name.

    Raises:
        InputError: If the file is not one readable circuit, or declares more than 100,000 bits.
        OSError: If the file cannot be opened.
    """
    file, content = as_path(path), read_limited(path, MAX_CIRCUIT_MEGABYTES)
    try:
        if content.startswith(b"QISKIT"):
            circuits = qpy.load(io.BytesIO(content))
        else:
            circuits = [_parse_qasm(content.decode("utf-8-sig"), file.parent)]
    except Exception as error:  # The three parsers share no class of error.
        reason = " ".join(str(error).split()).strip("'\"") or "its syntax is wrong"
        raise InputError(f"{file} is not a readable OpenQASM or QPY circuit: {reason}") from None
    if len(circuits) != 1:
        raise InputError(f"{file} holds {len(circuits)} circuits, and one is needed")
    circuits[0].name = file.name
    return circuits[0]


def as_circuit(source: StateSource | PathLike) -> StateSource:
    """Read a circuit, if it is given as a file.

    Args:
        source: A circuit, a state in its place, or the path of a circuit's file.

    Returns:
        The file's circuit, or else the source as it is.

    Raises:
        InputError: As `read_circuit` does.
    """
    return read_circuit(source) if isinstance(source, str | os.PathLike) else source


def _parse_qasm(text: str, folder: Path) -> QuantumCircuit:
    code = "\n".join(_sources(text, folder, set()))
    if not code.strip():
        raise InputError("it is empty")
    _check_declared_bits(code)
    if re.search(r'^\s*OPENQASM\s+2|include\s+"qelib1.inc"', code):
        # Qiskit's files use gates that they do not define. A definition must still win.
        defined = set(re.findall(r"\bgate\s+(\w+)", code))
        assumed = [gate for gate in qasm2.LEGACY_CUSTOM_INSTRUCTIONS if gate.name not in defined]
        return qasm2.loads(text, include_path=[folder], custom_instructions=assumed)
    from qdecide.experiments.io.qasm3 import parse_qasm3

    return parse_qasm3(text)


def _sources(text: str, folder: Path, seen: set[str]) -> Iterator[str]:
    """A program and the files beside it that it includes, without comments."""
    yield (code := re.sub(r"//[^\n]*", "", text))
    for name in re.findall(r'\binclude\s+"([^"]+)"', code):
        if name not in {*seen, "qelib1.inc", "stdgates.inc"} and (folder / name).is_file():
            seen.add(name)
            yield from _sources(read_text(folder / name, MAX_CIRCUIT_MEGABYTES), folder, seen)


def _check_declared_bits(code: str) -> None:
    """The parsers build every declared bit before anything else can refuse them."""
    sizes = re.findall(r"\b(?:[qc]reg\s+\w+|(?:qu)?bit)\s*\[([^\]]*)", code)
    # A size may be a sum or a product, which the product of its numbers about bounds.
    declared = sum(math.prod(max(1, int(n)) for n in re.findall(r"\d[\d_]*", s)) for s in sizes)
    highest = max(map(int, re.findall(r"[\[$]\s*(\d{6,})", code)), default=0)
    if max(declared, highest) > MAX_DECLARED_BITS:
        raise InputError(f"it declares more than {MAX_DECLARED_BITS:,} qubits and bits")


def _to_text(circuit: QuantumCircuit) -> str:
    buffer = io.BytesIO()
    qpy.dump(substituted(circuit, _stored_delay), buffer)
    return base64.b64encode(buffer.getvalue()).decode()


def _from_text(value: Any) -> QuantumCircuit:
    if isinstance(value, QuantumCircuit):
        return value
    try:
        return substituted(qpy.load(io.BytesIO(base64.b64decode(value)))[0], _restored_delay)
    except Exception as error:
        raise InputError(f"the circuit is not readable QPY: {error}") from None


def _stored_delay(instruction: CircuitInstruction) -> Operation | None:
    """QPY forgets a delay's unit, and cannot read one of unbound length. A name keeps both."""
    if instruction.name != "delay":
        return None
    return Instruction(f"{_DELAY}{instruction.operation.unit}", 1, 0, instruction.params)


def _restored_delay(instruction: CircuitInstruction) -> Operation | None:
    if not instruction.name.startswith(_DELAY):
        return None
    return Delay(instruction.params[0], instruction.name.removeprefix(_DELAY))


# A field of a `Record` that holds a circuit, written as QPY in base64.
CircuitField = Annotated[
    QuantumCircuit, PlainValidator(_from_text), PlainSerializer(_to_text, when_used="json")
]
