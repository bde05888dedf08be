"""Every conversion in the suite has its graph verified after each stage."""

import signal

from edgeflow_converter.analysis.verifier import verify_program
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.passes.stages import GLOBAL_OBSERVERS


def verify_stage(stage, program):
    try:
        verify_program(program)
    except ConversionError as error:
        # Not a ConversionError, which a test of bad input would take for the refusal that it wants.
        raise AssertionError(f"the graph is broken after {stage.name}: {error}") from error


GLOBAL_OBSERVERS.append(verify_stage)

# A shell's background job starts with SIGINT ignored, and its children inherit that. The tests of
# Ctrl-C would then wait for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)
