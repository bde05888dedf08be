"""The runtime's exceptions."""


class Error(Exception):
    """Any failure of the runtime."""


class ModelError(Error):
    """A file that is missing, cut, damaged, foreign, or newer than this runtime."""


class InputError(Error, ValueError):
    """A name, type, shape or index that the model cannot take."""


class OutOfMemory(Error, MemoryError):
    """The run needs more memory than there is, or than the runtime's limit."""


class Cancelled(Error):
    """A call of `cancel` ended the run."""


# By ef_status.
BY_STATUS = (Error, ModelError, InputError, OutOfMemory, Cancelled)
