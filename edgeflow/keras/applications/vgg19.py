"""VGG with 19 layers of weights, and the steps around it."""

from edgeflow.keras.applications.imagenet_utils import as_in_caffe as preprocess_input
from edgeflow.keras.applications.imagenet_utils import decode_predictions
from edgeflow.keras.applications.vgg import VGG19

__all__ = ["VGG19", "decode_predictions", "preprocess_input"]
