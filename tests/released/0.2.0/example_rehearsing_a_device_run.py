"""Before device time is spent: will quantum clustering beat the classical optimum there?

With the name of a real device in place of the fake one, the same lines submit the run.
"""

from qdecide.experiments import clustering_study, plan, resume

ready = plan(clustering_study(3, shots=10), 5000, backend="fake_boston", seed=1, out="rehearsal")
print(f"Expected: {ready.expected}")
print(f"Cost: {ready.cost.shots:,} shots, about {ready.cost.device_seconds:.0f} s of device time")

for result in (ready.run(), resume("rehearsal", budget=20_000)):
    found = result.measured
    lead = found.distance(result.classical)
    print(f"{found.trials:,} trials: {found.mean:.3f} ± {found.stderr:.3f},", end=" ")
    print(f"{lead:+.1f} standard errors from classical")
