"""Ways in which a layer of some version of Keras computes otherwise than ours, with one config."""

from __future__ import annotations

from enum import StrEnum


class Quirk(StrEnum):
    """`functional/versions.py` says which version has which. Our files store these values."""

    # The layer does not pass its input's mask on.
    DROPS_MASK = "drops_mask"
    # A merged step is valid where it is valid in all the masked inputs, rather than in any.
    INTERSECTS_MASKS = "intersects_masks"
    # Maximum and Minimum leave out an input at the steps that it masks.
    SKIPS_MASKED_INPUTS = "skips_masked_inputs"
    # Attention takes the masks off its inputs, so that layers which run later do not see them.
    CLEARS_INPUT_MASKS = "clears_input_masks"
    # A mask only lowers the scores before a softmax, so a row that is all masked does not give 0.
    KEEPS_MASKED_WEIGHTS = "keeps_masked_weights"
    # TimeDistributed passes on the mask that the layer within it makes.
    PASSES_INNER_MASK = "passes_inner_mask"
    # A Sequential stores the size of the first batch that it saw, and takes any other.
    TAKES_ANY_BATCH = "takes_any_batch"
    # At inference RandomCrop hands its input on, uncropped.
    KEEPS_SIZE_AT_INFERENCE = "keeps_size_at_inference"
    # At inference RandomCrop takes its window at the top left of the middle, rather than resize it.
    CROPS_CORNER_AT_INFERENCE = "crops_corner_at_inference"
