"""Circuits in files: a user's OpenQASM or QPY, and QPY inside the project's own records."""

import base64
import io
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator
from qiskit import QuantumCircuit, qasm2, qasm3, qpy

from qdecide.estimators.errors import InputError
from qdecide.experiments.files import PathLike, as_path, read_limited

MAX_CIRCUIT_MEGABYTES = 20
MAX_DECLARED_BITS = 100_000


def read_circuit(path: PathLike) -> QuantumCircuit:
    """Read the one circuit in an OpenQASM 2, OpenQASM 3 or QPY file."""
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


def _parse_qasm(text: str, folder: Path) -> QuantumCircuit:
    code = re.sub(r"//[^\n]*", "", text)
    if not code.strip():
        raise InputError("it is empty")
    # The parsers build every declared bit before anything else can refuse them.
    sizes = re.findall(r"\b(?:[qc]reg\s+\w+|(?:qu)?bit)\s*\[\s*(\d+)", code)
    if sum(map(int, sizes)) > MAX_DECLARED_BITS:
        raise InputError(f"it declares more than {MAX_DECLARED_BITS:,} qubits and bits")
    if re.search(r'^\s*OPENQASM\s+2|include\s+"qelib1.inc"', code):
        return qasm2.loads(
            text, include_path=[folder], custom_instructions=qasm2.LEGACY_CUSTOM_INSTRUCTIONS
        )
    return qasm3.loads(text)


def _to_text(circuit: QuantumCircuit) -> str:
    buffer = io.BytesIO()
    qpy.dump(circuit, buffer)
    return base64.b64encode(buffer.getvalue()).decode()


def _from_text(value: Any) -> QuantumCircuit:
    if isinstance(value, QuantumCircuit):
        return value
    try:
        return qpy.load(io.BytesIO(base64.b64decode(value)))[0]
    except Exception as error:
        raise InputError(f"the circuit is not readable QPY: {error}") from None


# A field of a `Record` that holds a circuit, written as QPY in base64.
CircuitField = Annotated[
    QuantumCircuit, PlainValidator(_from_text), PlainSerializer(_to_text, when_used="json")
]
