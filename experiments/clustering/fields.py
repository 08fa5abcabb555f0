"""The bounds on a clustering study's fields, which hold also when a run's folder is read."""

from typing import Annotated

from pydantic import Field

from qdecide.circuits.schur.transform import MAX_QUBITS

# A general state of a system takes about twice as many gates and parameters as it has levels.
MAX_PREPARED_DIM = 256

Systems = Annotated[int, Field(ge=2, le=MAX_QUBITS)]
PreparedDim = Annotated[int, Field(ge=2, le=MAX_PREPARED_DIM)]
Probability = Annotated[float, Field(ge=0, le=1)]
