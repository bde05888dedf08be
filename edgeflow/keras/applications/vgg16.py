"""VGG with 16 layers of weights, and the steps around it."""

from edgeflow.keras.applications.imagenet_utils import as_in_caffe as preprocess_input
from edgeflow.keras.applications.imagenet_utils import decode_predictions
from edgeflow.keras.applications.vgg import VGG16

__all__ = ["VGG16", "decode_predictions", "preprocess_input"]
