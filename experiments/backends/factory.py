"""Choosing the runner that suits a device."""

from qdecide.experiments.backends.device import Device
from qdecide.experiments.backends.runner import Program, Runner


def make_runner(device: Device, program: Program) -> Runner:
    """Make the runner for a program on a device. Only its own kind is imported, to save time."""
    if device.account is not None:
        from qdecide.experiments.backends.ibm.runner import IbmRunner

        return IbmRunner(device.name, device.backend, device.account, program)
    if device.is_paid:
        from qdecide.experiments.backends.vendor_runner import VendorRunner

        return VendorRunner(device.backend, program)
    from qdecide.experiments.backends.simulator_runner import SimulatorRunner

    return SimulatorRunner(device, program)
