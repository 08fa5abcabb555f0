"""Reading OpenQASM 3 rightly, and at the speed that long circuits need.

The reference parser takes milliseconds for a statement, and nearly all statements of a long file
are plain calls of a gate. So those are read here, into the same syntax tree, and the reference
parser reads the rest. Qiskit's importer then gives the whole tree its meaning.
"""

import io
import re
from collections.abc import Iterator
from contextlib import redirect_stderr
from typing import Any

import openqasm3
from openqasm3 import ast
from openqasm3.visitor import QASMTransformer
from qiskit import QuantumCircuit
from qiskit_qasm3_import import ConversionError, convert

from qdecide.circuits.transforms.inlining import check_size
from qdecide.circuits.transforms.structure import STANDARD
from qdecide.estimators.errors import InputError

# Strings, pragmas and annotations, inside which nothing is a comment or a statement.
_VERBATIM = r"""("[^"\n]*"|'[^'\n]*'|(?:\bpragma\b|@\w)[^\n]*)"""
_COMMENT = re.compile(rf"{_VERBATIM}|//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)")
_NUMBER = r"(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|pi|π)"
_ANGLE = rf" *+-? *+{_NUMBER}(?: *+[*/] *+{_NUMBER})*+ *+"
_QUBIT = r"(?:\$[0-9]+|[A-Za-z_]\w*(?:\[[0-9]+\])?)"
_OPERANDS = rf"(?:\(({_ANGLE}(?:,{_ANGLE})*+)\) *+| ++)({_QUBIT}(?: *+, *+{_QUBIT})*+) *+;"
_CALL = re.compile(rf"(\s*+)(\w+){_OPERANDS}")
_BUILT_IN = {*STANDARD, "U", "CX", "phase", "cphase", "barrier"} - {"measure", "reset", "delay"}
# The gate that stands in the text for a run of calls, whose number is its qubit.
_MARK = "_qdecide_run"


def parse_qasm3(text: str) -> QuantumCircuit:
    """Read an OpenQASM 3 program.

    Args:
        text: The program.

    Returns:
        The circuit.

    Raises:
        InputError: If its syntax is wrong, its gates are too long, or Qiskit does not support it.
    """
    code = _COMMENT.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text)
    defined = set(re.findall(r"\bgate\s+(\w+)", code))
    rest, runs = _without_calls(code, _BUILT_IN | defined)
    # This parser prints the place of a syntax error, and leaves it out of the exception.
    with redirect_stderr(io.StringIO()) as printed:
        try:
            program = openqasm3.parse(rest)
        except Exception as error:
            raise InputError(printed.getvalue()[:150] or str(error)) from None
    # Under `ctrl @`, Qiskit would take a gate of the file's own for its namesake.
    mender = _Mender(runs, renamed=defined & STANDARD.keys() if "ctrl" in code else set())
    try:
        return convert(mender.visit(program))
    except ConversionError as error:
        raise InputError(error.message) from None


def _without_calls(code: str, gates: set[str]) -> tuple[str, list[list[ast.Statement]]]:
    """The code with a mark for each run of plain calls, and the runs. Lines keep their numbers."""
    pieces, runs, copied, line = [], list[list[ast.Statement]](), 0, 1
    # After `}`, a call may be the whole body of a loop over a set, so no run starts there.
    boundaries = re.compile(rf"{_VERBATIM}|[;{{]")
    position = 0
    while boundary := boundaries.search(code, position):
        position = start = boundary.end()
        if boundary[1] or not ((call := _CALL.match(code, position)) and call[2] in gates):
            continue
        line += code.count("\n", copied, start)
        first_line, run = line, []
        while call and call[2] in gates:
            line, position = line + call[1].count("\n"), call.end()
            run.append(_statement(call[2], call[3], call[4]))
            run[-1].span = ast.Span(line, 0, line, 0)
            call = _CALL.match(code, position)
        pieces += [code[copied:start], f"{_MARK} ${len(runs)};", "\n" * (line - first_line)]
        runs.append(run)
        copied = position
    return "".join([*pieces, code[copied:]]), runs


def _statement(name: str, angles: str | None, qubits: str) -> ast.Statement:
    operands: list[Any] = list(_operands(qubits))
    if name == "barrier" and not angles:
        return ast.QuantumBarrier(operands)
    arguments = [_angle(each.replace(" ", "")) for each in angles.split(",")] if angles else []
    return ast.QuantumGate([], ast.Identifier(name), arguments, operands)


def _operands(text: str) -> Iterator[ast.Identifier | ast.IndexedIdentifier]:
    for name, index in re.findall(r"([$\w]+)(?:\[(\d+)\])?", text):
        whole = ast.Identifier(name)
        yield ast.IndexedIdentifier(whole, [[ast.IntegerLiteral(int(index))]]) if index else whole


def _angle(text: str) -> ast.Expression:
    if (cut := max(text.rfind("*"), text.rfind("/"))) > 0:
        operator = ast.BinaryOperator[text[cut]]
        return ast.BinaryExpression(operator, _angle(text[:cut]), _angle(text[cut + 1 :]))
    if text.startswith("-"):
        return ast.UnaryExpression(ast.UnaryOperator["-"], _angle(text[1:]))
    if text.isalpha():
        return ast.Identifier(text)
    return ast.IntegerLiteral(int(text)) if text.isdigit() else ast.FloatLiteral(float(text))


class _Mender(QASMTransformer[None]):
    """Puts the runs of calls back, and rewrites what Qiskit's importer would get wrong."""

    def __init__(self, runs: list[list[ast.Statement]], renamed: set[str]) -> None:
        self._runs, self._renamed = runs, renamed
        self._parameters: dict[str, str] = {}
        self._sizes: dict[str, int] = {}

    def visit_QuantumGate(self, node: Any) -> Any:
        if node.name.name == _MARK:
            run = self._runs[int(node.qubits[0].name[1:])]
            return list(map(self.visit, run)) if self._renamed or self._parameters else run
        name = self._gate_name(node.name)
        self.generic_visit(node)
        node.name = name
        return node

    def visit_QuantumGateDefinition(self, node: Any) -> Any:
        # The importer binds a gate's arguments in the alphabetical order of their names.
        self._parameters = {p.name: f"_{i:06}_{p.name}" for i, p in enumerate(node.arguments)}
        name = self._gate_name(node.name)
        self.generic_visit(node)
        node.name, self._parameters = name, {}
        # The importer copies a gate's whole tree for every call, so a long one must not reach it.
        called = (getattr(getattr(each, "name", None), "name", "") for each in node.body)
        self._sizes[name.name] = sum(self._sizes.get(each, 1) for each in called) or 1
        check_size(self._sizes[name.name])
        return node

    def visit_Identifier(self, node: ast.Identifier) -> ast.Identifier:
        return (
            ast.Identifier(self._parameters[node.name]) if node.name in self._parameters else node
        )

    def _gate_name(self, name: ast.Identifier) -> ast.Identifier:
        return ast.Identifier(f"_own_{name.name}") if name.name in self._renamed else name
