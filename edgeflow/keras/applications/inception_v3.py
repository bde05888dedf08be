"""The steps around InceptionV3. The network itself comes from a file that Keras saved."""

from edgeflow.keras.applications.imagenet_utils import decode_predictions
from edgeflow.keras.applications.imagenet_utils import within_one as preprocess_input

__all__ = ["decode_predictions", "preprocess_input"]
