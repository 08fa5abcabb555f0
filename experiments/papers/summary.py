"""The report's opening summary, with its three main figures, and its closing open questions."""

from collections.abc import Sequence

from qdecide.experiments.report.content import Plot, Section

_MAIN_FIGURES = ("figure-1", "success-against-dimension", "floor")


def opening(sections: Sequence[Section]) -> Section:
    """What the report finds, followed by the main figures of these sections."""
    plots = {p.name: p for section in sections for p in section.parts if isinstance(p, Plot)}
    paragraphs = [
        "This report tests two papers on sampled quantum circuits. The estimation paper (Koyama, "
        "Matsuda and Komaki, Entropy 19, 618, 2017) finds the estimate of a state with the least "
        "worst-case loss. The clustering paper (Sentís, Monràs, Muñoz-Tapia, Calsamiglia and "
        "Bagan, Physical Review X 9, 041029, 2019) finds the best way to sort systems by their "
        "unknown states. What follows is what it claims. The box above says whether those claims "
        "held in this run, and each section lists its own.",
        "The papers' main results are right. A whole class of measurements is minimax for one "
        "copy of a qubit. Quantum clustering beats classical clustering, and the more so the "
        "higher the dimension. Four printed formulas and figures are wrong, and one conjecture is "
        "false.",
        "The rest is new. SICs are minimax for one copy in every dimension. The least worst risk "
        "from $n$ copies of a qubit is exactly the binary entropy $h(1/(n+2))$, and a circuit "
        "built on the Schur transform attains it. Clustering is solved for more than two kinds of "
        "state and for mixed qubits, and it leaves copies from which the state can still be "
        "estimated.",
    ]
    figures = [plots[name] for name in _MAIN_FIGURES if name in plots]
    return Section("Summary", [*paragraphs, *figures], typeset=True)


def closing() -> Section:
    """What neither the papers nor this report answer."""
    text = (
        "Neither paper nor this report gives the minimax measurement for several copies of a "
        "qudit, or the best measurement of single copies among all adaptive ones. For clustering, "
        "mixed qudits and the clustering of processes remain open. So does a proof that the "
        "paper's kind of POVM is optimal under its other costs for every $N$."
    )
    return Section("Still open", [text], typeset=True)
