"""Finding the systems' coupling path: the cascade for qubits, and permutations for qudits."""
