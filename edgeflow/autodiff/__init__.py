"""Reverse-mode differentiation: a tape, and one rule for each primitive."""

from edgeflow.autodiff import arrays, control, elementwise, formulas, products  # noqa: F401
from edgeflow.autodiff.tape import GradientTape, UnconnectedGradients, custom_gradient
from edgeflow.core.markers import stop_gradient

__all__ = ["GradientTape", "UnconnectedGradients", "custom_gradient", "stop_gradient"]
