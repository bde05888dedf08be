"""`tf.errors`. edgeflow raises Python's own exceptions, so these are other names for those."""

__all__ = [
    "AlreadyExistsError", "DataLossError", "FailedPreconditionError", "InvalidArgumentError",
    "NotFoundError", "OutOfRangeError", "PermissionDeniedError", "ResourceExhaustedError",
    "UnimplementedError",
]  # fmt: skip

AlreadyExistsError = FileExistsError
DataLossError = ValueError
FailedPreconditionError = RuntimeError
InvalidArgumentError = ValueError
NotFoundError = FileNotFoundError
OutOfRangeError = StopIteration
PermissionDeniedError = PermissionError
ResourceExhaustedError = MemoryError
UnimplementedError = NotImplementedError
