"""The module that defines each built-in kind of experiment, so that a folder loads only its own."""

MODULES = {
    "risk": "risk.experiment",
    "uniform-risk": "risk.frames",
    "collective-risk": "risk.collective",
    "short-collective-risk": "risk.collective",
    "adaptive-risk": "risk.frames",
    "cluster": "clustering.experiment",
    "cluster-inputs": "clustering.user_circuits.experiment",
    "cluster-rival": "clustering.experiment",
    "cluster-survival": "clustering.survival",
    "tomography": "reconstruction.format_1",
    "state-tomography": "reconstruction.experiment",
    "process-tomography": "process.experiment",
}
# Kinds that older folders name, and the kind that now reads each.
MERGED = {
    "adaptive-tomography": "state-tomography",
    "marginal-tomography": "state-tomography",
    "adaptive-process-tomography": "process-tomography",
}
