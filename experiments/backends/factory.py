"""Choosing the runner that suits a device."""

from qdecide.experiments.backends.device import Device
from qdecide.experiments.backends.ibm.runner import IbmRunner
from qdecide.experiments.backends.runner import Program, Runner
from qdecide.experiments.backends.simulator_runner import SimulatorRunner
from qdecide.experiments.backends.vendor_runner import VendorRunner


def make_runner(device: Device, program: Program) -> Runner:
    """Make the runner that costs, submits and collects a program's tasks on a device.

    Args:
        device: The device.
        program: The circuits, compiled for that device.

    Returns:
        The runner. Nothing is simulated or sent until it is used.
    """
    if device.account is not None:
        return IbmRunner(device.name, device.backend, device.account, program)
    if device.is_paid:
        return VendorRunner(device.backend, program)
    return SimulatorRunner(device, program)
