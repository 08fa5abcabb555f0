from qdecide.experiments import analyse, clustering_study, plan, resume

ready = plan(clustering_study(3), 500, backend="aer", seed=1, out="run")
print(ready.cost, ready.expected)
result = ready.run()

assert analyse("run").measured == result.measured  # from the folder alone
assert resume("run", budget=1000).measured.trials == 1000
