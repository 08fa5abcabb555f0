from .circuit_files import read_circuit as read_circuit
from .estimation.asking import measure_risk as measure_risk
from .estimation.asking import risk_study as risk_study
from .reconstruction import tomography as tomography
from .runs.plan import Plan as Plan
from .runs.plan import plan as plan
