"""Transitional."""

from gpumetrics._arrays.device_choice import device_override, requested_device, use_device

__all__ = ["device_override", "requested_device", "use_device"]
