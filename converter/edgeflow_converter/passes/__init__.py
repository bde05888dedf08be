"""Rewrites that make a graph faster and keep its results, up to rounding."""

from edgeflow_converter.passes.pipeline import optimize

__all__ = ["optimize"]
