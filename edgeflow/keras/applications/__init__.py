"""Networks for images, with Keras's layer names, which read Keras's published weights."""

from edgeflow.core.missing import explain_missing_names
from edgeflow.keras.applications import (
    efficientnet,
    imagenet_utils,
    inception_v3,
    mobilenet,
    mobilenet_v2,
    mobilenet_v3,
    resnet,
    resnet50,
    vgg16,
    vgg19,
    xception,
)
from edgeflow.keras.applications.efficientnet import (
    EfficientNetB0,
    EfficientNetB1,
    EfficientNetB2,
    EfficientNetB3,
    EfficientNetB4,
    EfficientNetB5,
    EfficientNetB6,
    EfficientNetB7,
)
from edgeflow.keras.applications.inception_v3 import InceptionV3
from edgeflow.keras.applications.mobilenet import MobileNet
from edgeflow.keras.applications.mobilenet_v2 import MobileNetV2
from edgeflow.keras.applications.mobilenet_v3 import MobileNetV3Large, MobileNetV3Small
from edgeflow.keras.applications.resnet import ResNet50
from edgeflow.keras.applications.vgg16 import VGG16
from edgeflow.keras.applications.vgg19 import VGG19
from edgeflow.keras.applications.xception import Xception

__all__ = [
    "EfficientNetB0", "EfficientNetB1", "EfficientNetB2", "EfficientNetB3", "EfficientNetB4",
    "EfficientNetB5", "EfficientNetB6", "EfficientNetB7", "InceptionV3", "MobileNet", "MobileNetV2",
    "MobileNetV3Large", "MobileNetV3Small", "ResNet50", "VGG16", "VGG19", "Xception",
    "efficientnet", "imagenet_utils", "inception_v3", "mobilenet", "mobilenet_v2", "mobilenet_v3",
    "resnet", "resnet50", "vgg16", "vgg19", "xception",
]  # fmt: skip

explain_missing_names(__name__)
