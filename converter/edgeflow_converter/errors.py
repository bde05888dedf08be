"""The converter's exceptions."""


class ConversionError(Exception):
    """A source that cannot be converted. The message names the cause and what to try."""


class OperandError(ValueError):
    """Operands or attributes that a primitive does not accept: a wrong type, shape or index."""
