"""The part of the report that goes beyond the estimation paper's one copy of one qubit."""

from qdecide.experiments.minimax.sections.measurements import entangled_section, ranking_section
from qdecide.experiments.minimax.sections.rivals import rivals_section
from qdecide.experiments.minimax.sections.sampled import copies_section, dimension_section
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
