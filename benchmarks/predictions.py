"""The predicted success of the default clustering circuit on a fake device, by size."""

from harness import Row

from qdecide.experiments import clustering_study, plan


def rows():
    for dim in (8, 16, 32):
        for systems in range(2, 9) if dim < 32 else (8, 12):
            ready = plan(clustering_study(systems, dim), 1000, backend="fake_boston")
            chosen, classical = ready.experiment, ready.study.classical
            text = (
                f"`{chosen.variant}`, {ready.cost.two_qubit_gates[0]} CZ: "
                f"{chosen.predicted / classical:.2f} ± {chosen.predicted_stderr / classical:.3f} "
                f"times classical; {chosen.noiseless / classical:.2f} without noise"
            )
            met = chosen.predicted - 3 * chosen.predicted_stderr > classical
            yield Row(f"N = {systems}, d = {dim}", text, "above 1", met)
