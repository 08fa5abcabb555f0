"""The part of the report that goes beyond the estimation paper's one copy of one qubit."""

from qdecide.experiments.papers.baselines import rivals_section
from qdecide.experiments.papers.many_copies import copies_section, dimension_section
from qdecide.experiments.papers.measurement_choice import entangled_section, ranking_section
from qdecide.experiments.report.content import Section
from qdecide.experiments.runs.options import RunOptions


def minimax_sections(sampling: RunOptions) -> list[Section]:
    """Many copies, higher dimensions, rivals, the choice of measurement and an entangled model."""
    return [
        copies_section(sampling),
        dimension_section(sampling),
        rivals_section(),
        ranking_section(),
        entangled_section(),
    ]
