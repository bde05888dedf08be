"""Whether two streams of results agree. `verify` and the search behind `max_error` share it."""

from edgeflow_converter.agreement.tally import OutputParity, Tally
from edgeflow_converter.agreement.traits import Traits, output_traits

__all__ = ["OutputParity", "Tally", "Traits", "output_traits"]
