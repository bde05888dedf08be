"""The one vocabulary: an entry for every primitive. Each module's `__all__` names its own."""

# ruff: noqa: F403

from edgeflow_converter.ir.primitive import TABLE as TABLE
from edgeflow_converter.primitives.activations import *
from edgeflow_converter.primitives.caches import *
from edgeflow_converter.primitives.compressed import *
from edgeflow_converter.primitives.control import *
from edgeflow_converter.primitives.elementwise import *
from edgeflow_converter.primitives.fused import *
from edgeflow_converter.primitives.indexing import *
from edgeflow_converter.primitives.integer_arithmetic import *
from edgeflow_converter.primitives.integer_attention import *
from edgeflow_converter.primitives.integer_products import *
from edgeflow_converter.primitives.pixels import *
from edgeflow_converter.primitives.products import *
from edgeflow_converter.primitives.quantization import *
from edgeflow_converter.primitives.randomness import *
from edgeflow_converter.primitives.reductions import *
from edgeflow_converter.primitives.selection import *
from edgeflow_converter.primitives.shaping import *
from edgeflow_converter.primitives.window_gradients import *
from edgeflow_converter.primitives.windows import *
