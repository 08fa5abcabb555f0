"""The clustering paper's conjecture (its Appendix D), for N up to 40 and several dimensions."""

from qdecide.estimators import optimal_guessing

DIMENSIONS = (2, 3, 4, 8, 16)

if __name__ == "__main__":
    print("| Cost | d | (D5) first fails at N | The paper's POVM is not optimal at N |")
    print("|---|---|---|---|")
    for cost in ("error", "hamming", "trace", "infidelity"):
        for dim in DIMENSIONS:
            rules = {systems: optimal_guessing(systems, dim, cost) for systems in range(2, 41)}
            first = next((n for n, rule in rules.items() if rule.condition_failures), "never")
            beaten = [n for n, rule in rules.items() if not rule.paper_povm_is_optimal]
            print(f"| {cost} | {dim} | {first} | {beaten or 'never'} |", flush=True)
