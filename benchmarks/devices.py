"""Clustering under the noise of fake devices, against the exact classical optimum."""

from harness import Row, command

TARGETS = {(3, 2): 0.410, (4, 2): 0.283, (3, 4): 0.457}
OTHERS = ("fake_pittsburgh", "fake_kingston", "fake_miami")


def rows():
    for device in ("fake_boston", *OTHERS):
        for (systems, dim), least in TARGETS.items():
            size = ("--systems", systems, "--dim", dim)
            usage = command("cluster", *size, "--backend", device, "--seed", 2027, "--json")
            found = usage.json()
            lead = (found["empirical"] - found["classical"]) / found["stderr"]
            text = (
                f"{found['circuit']}: predicted {found['predicted']:.4f}, sampled "
                f"{found['empirical']:.4f} ± {found['stderr']:.4f}, {lead:+.1f} standard errors "
                f"from classical {found['classical']:.4f}; {usage.seconds:.0f} s"
            )
            what = f"{device}, N = {systems}, d = {dim}"
            if device in OTHERS:
                yield Row(what, text)
                continue
            agrees = abs(found["empirical"] - found["predicted"]) < 4 * found["stderr"]
            met = found["predicted"] >= least and agrees and lead >= 5 and usage.seconds <= 60
            yield Row(what, text, f"{least:.3f}, +5, 60 s", met)
