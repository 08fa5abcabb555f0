"""Run the benchmarks, or those named, and print their tables. Keep the machine idle meanwhile.

python benchmarks/run.py [circuits commands workflows devices calibration minimax tomography]
"""

import importlib
import sys

from harness import print_rows

GROUPS = ("circuits", "commands", "workflows", "devices", "calibration", "minimax", "tomography")

if __name__ == "__main__":
    met = []
    for group in sys.argv[1:] or GROUPS:
        print(f"\n## {group.capitalize()}\n")
        met.append(print_rows(importlib.import_module(group).rows()))
    sys.exit(not all(met))
