"""`qdecide minimax`."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qdecide.estimators.errors import InputError
from qdecide.estimators.text import printable
from qdecide.experiments.cli import options

if TYPE_CHECKING:
    from qdecide.estimators.minimax import Family

commands = typer.Typer()

_FAMILIES = "all, pure, disc, cap:ANGLE, pure-cap:ANGLE or purity:MOST"


@commands.command()
def minimax(
    measurement: Annotated[
        str,
        typer.Option(
            help="sic, pauli, pauli6, projective, tetrahedron, octahedron, cube, icosahedron, "
            "or a JSON file of effects. For a qubit also collective, the best of all "
            "measurements, or adaptive, which measures single copies in two rounds."
        ),
    ] = "sic",
    copies: Annotated[int, typer.Option(help="Copies measured for each estimate.")] = 1,
    dim: options.Dim = None,
    family: Annotated[
        str, typer.Option(help=f"The possible states: {_FAMILIES}. A cap is about +Z, in radians.")
    ] = "all",
    gap: Annotated[float, typer.Option(help="The relative gap between the bounds.")] = 1e-4,
    time_limit: Annotated[
        float | None, typer.Option(help="End after this many seconds, with the bounds so far.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="A new folder for estimator.json, the plots and a report.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Find a latent information prior, its estimator, and bounds on the minimax risk."""
    from qdecide.estimators.minimax import StoppedShortWarning, minimax_estimator
    from qdecide.experiments.cli.terminal import deliver, note
    from qdecide.experiments.io.files import check_new_folder
    from qdecide.experiments.minimax.files import save_estimator
    from qdecide.experiments.minimax.report import minimax_section, minimax_summary

    if out is not None:
        check_new_folder(out)
    asked = options.measurement_or_file(measurement)
    if dim is None:
        dim = 2 if isinstance(asked, str) else asked.dim
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", StoppedShortWarning)
        found = minimax_estimator(
            asked, copies, dim=dim, family=_family(family, dim), gap=gap, time_limit=time_limit
        )
    for warning in caught:
        note(f"qdecide: {warning.message}")
    measurement = printable(measurement)
    summary = {"measurement": measurement, "family": family} | minimax_summary(found)
    if out is not None:
        summary["estimator"] = printable(str(out / "estimator.json"))
    elif not as_json:
        note("Add --out DIR to save the estimator and its plots.")
    description = f"Measurement {measurement}, copies {copies}, dimension {dim}, family {family}."

    def save(folder: Path) -> None:
        save_estimator(found, folder / "estimator.json")
        note(f"Estimator: {summary['estimator']}")

    deliver(minimax_section(found, description), summary, as_json=as_json, out=out, save=save)


def _family(text: str, dim: int) -> "Family | None":
    from qdecide.estimators.minimax import bloch_cap, bloch_disc, bounded_purity, pure_states

    match text.lower().split(":"):
        case ["all"]:
            return None
        case ["pure"]:
            return pure_states(dim)
        case ["disc"]:
            return bloch_disc()
        case ["cap" | "pure-cap" as kind, angle]:
            return bloch_cap(_number(angle), pure=kind == "pure-cap")
        case ["purity", most]:
            return bounded_purity(_number(most))
    raise InputError(f"--family takes {_FAMILIES}, not {text!r}")


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"--family needs a number after the colon, not {text!r}") from None
