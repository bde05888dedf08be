"""Primitives as a later release might have them."""

import dataclasses

from edgeflow_converter.primitives import TABLE


def with_rule(monkeypatch, primitive, rule):
    """The primitive with another type rule, which takes its place in the table for one test."""
    monkeypatch.delitem(TABLE, primitive.name)
    return dataclasses.replace(primitive, rule=rule)
