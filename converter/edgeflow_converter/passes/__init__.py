"""Rewrites that make a graph faster and keep its results, up to rounding."""

from edgeflow_converter.passes.pipeline import finish, fuse, optimize

__all__ = ["finish", "fuse", "optimize"]
