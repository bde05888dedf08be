"""The older names of the functions for image files, and `ImageDataGenerator`."""

from edgeflow.keras.loading.images import array_to_img, img_to_array, load_img, save_img
from edgeflow.keras.preprocessing.generator import ImageDataGenerator

__all__ = ["ImageDataGenerator", "array_to_img", "img_to_array", "load_img", "save_img"]
