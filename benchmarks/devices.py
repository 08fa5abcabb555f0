"""Default clustering runs: their precision, and their lead under the noise of fake devices."""

from harness import Row, command

from qdecide.estimators import clustering_success

# For each size without noise: the largest standard error, and the most seconds.
PRECISION = {(8, 2): (0.0013, 15), (12, 2): (0.001, 60), (5, 3): (0.003, 30)}
# For each size on fake_boston, the least predicted success.
SUCCESS = {(3, 2): 0.4125, (4, 2): 0.287, (3, 4): 0.457} | {
    size: ratio * clustering_success(*size, "classical")
    for size, ratio in {(6, 8): 1.3, (6, 16): 1.7, (8, 32): 2.0}.items()
}
OTHERS = ("fake_pittsburgh", "fake_kingston", "fake_miami")


def cluster(systems, dim, backend):
    usage = command("cluster", "--systems", systems, "--dim", dim, "--backend", backend, "--json")
    return f"{backend}, N = {systems}, d = {dim}", usage.json(), usage.seconds


def on_device(systems, dim, backend, least=None):
    what, found, seconds = cluster(systems, dim, backend)
    lead = (found["empirical"] - found["classical"]) / found["stderr"]
    text = (
        f"`{found['circuit']}`: predicted {found['predicted']:.4f}, sampled "
        f"{found['empirical']:.4f} ± {found['stderr']:.4f}, which is "
        f"{found['empirical'] / found['classical']:.2f} times classical, {lead:+.0f} errors; "
        f"{seconds:.0f} s"
    )
    if least is None:
        return Row(what, text)
    agrees = abs(found["empirical"] - found["predicted"]) < 4 * found["stderr"]
    met = found["predicted"] >= least and agrees and lead >= 5 and seconds <= 180
    return Row(what, text, f"{least:.4f}, +5, 180 s", met)


def rows():
    for size, (stderr, most) in PRECISION.items():
        what, found, seconds = cluster(*size, "aer")
        text = f"{found['empirical']:.4f} ± {found['stderr']:.4f}, exact {found['analytic']:.4f}"
        met = found["stderr"] <= stderr and abs(found["distance"]) < 4 and seconds <= most
        yield Row(what, f"{text}; {seconds:.0f} s", f"± {stderr}, {most} s", met)
    for size, least in SUCCESS.items():
        yield on_device(*size, "fake_boston", least)
    for backend in OTHERS:
        for size in ((4, 2), (6, 16)):
            yield on_device(*size, backend)
