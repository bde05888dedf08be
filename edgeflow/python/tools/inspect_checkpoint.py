"""Printing a checkpoint, from where TensorFlow keeps that."""

from edgeflow.train import print_tensors_in_checkpoint_file

__all__ = ["print_tensors_in_checkpoint_file"]
