"""The steps from a photo to a network's input, against Pillow and transformers' processors."""

import numpy as np
import pytest
from PIL import Image

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import Port
from edgeflow_converter.pipelines.images import ImageSteps
from edgeflow_runtime import InputError
from support.image_pipelines import network, photo, pillow_resized, preprocessor

SHAPES = [(48, 64), (75, 50), (33, 33), (1, 1), (2, 301), (301, 3), (20, 27)]
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
FREE = (1, "height", "width", 3)


def pixels_of(shape, **options):
    """From a photo to the bytes that a uint8 network is given."""
    run = preprocessor(ImageSteps(**options), network(shape, np.uint8))
    return lambda pixels: run(pixels)["image"][0]


@pytest.mark.parametrize(
    "shape", [(1, 3, 24, 32), (1, 24, 32, 3), (3, 24, 32), ("batch", 3, 24, 32)]
)
def test_pixels_are_stretched_normalized_and_laid_out(shape):
    run = preprocessor(ImageSteps(mean=MEAN, std=STD), network(shape))
    for x in (photo(*each) for each in SHAPES):
        expected = (pillow_resized(x, 24, 32) / 255 - MEAN) / STD
        if shape[-1] != 3:
            expected = expected.transpose(2, 0, 1)
        actual = run(x)["image"]
        assert actual.ndim == len(shape)
        np.testing.assert_allclose(actual.reshape(expected.shape), expected, atol=1e-6)


def test_the_mean_and_fill_of_bgr_pixels():
    steps = ImageSteps(fit="letterbox", fill=(10, 20, 30), channels="bgr", scale=1, mean=(1, 2, 3))
    x = photo(2, 4)
    image = preprocessor(steps, network((1, 4, 4, 3)))(x)["image"][0]
    np.testing.assert_array_equal(image[1:3], x[..., ::-1] - np.array([1, 2, 3]))
    assert image[0, 0].tolist() == [29, 18, 7]


@pytest.mark.parametrize("shape", [(1, 28, 28, 1), (1, 1, 28, 28), (1, 28, 28)])
def test_a_grey_network_gets_pillows_grey(shape):
    x = photo(90, 70)
    grey = np.asarray(Image.fromarray(x).convert("L"))[..., None]
    actual = pixels_of(shape)(x)
    np.testing.assert_array_equal(actual.reshape(28, 28, 1), pillow_resized(grey, 28, 28))


def test_integer_inputs_take_the_pixels_or_their_quantized_values():
    x, port = photo(6, 5), Port("image", 0.02, -3)
    quantized = network((1, 6, 5, 3), np.int8, port=port)
    plain = preprocessor(ImageSteps(), quantized)(x)["image"][0]
    np.testing.assert_array_equal(plain, x.astype(int) - 128)
    normalized = preprocessor(ImageSteps(mean=0.5, std=0.5), quantized)(x)["image"][0]
    np.testing.assert_array_equal(normalized, np.rint((x / 255 - 0.5) / 0.5 / 0.02) - 3)


@pytest.mark.parametrize("shortest_edge", [40, 27])
def test_a_crop_is_transformers(shortest_edge):
    transforms = pytest.importorskip("transformers.image_transforms")
    run = pixels_of((1, 32, 30, 3), fit="crop", shortest_edge=shortest_edge, filter="bicubic")
    last = {"input_data_format": "channels_last"}
    for x in (photo(*each) for each in SHAPES):
        size = transforms.get_resize_output_image_size(x, shortest_edge, False, **last)
        expected = transforms.center_crop(pillow_resized(x, *size, "bicubic"), (32, 30), **last)
        np.testing.assert_array_equal(run(x), expected)


@pytest.mark.parametrize(
    ("shape", "size", "corner"),
    # 32 / 0.875 is 36.6. The spare 13 and 19 columns are halved to the even 6 and 10.
    [((72, 90), (36, 45), (2, 6)), ((72, 103), (36, 51), (2, 10)), ((103, 72), (51, 36), (10, 2))],
)
def test_a_crop_fraction_with_torchvisions_rounding(shape, size, corner):
    run = pixels_of((1, 32, 32, 3), fit="crop", crop_fraction=0.875, rounding="torchvision")
    x, (top, left) = photo(*shape), corner
    np.testing.assert_array_equal(run(x), pillow_resized(x, *size)[top:, left:][:32, :32])


def test_a_photo_is_stretched_and_then_cropped():
    x = photo(50, 90)
    actual = pixels_of(FREE, fit="crop", stretch_to=(40, 37), size=(32, 32))(x)
    np.testing.assert_array_equal(actual, pillow_resized(x, 40, 37)[4:36, 2:34])


@pytest.mark.parametrize(("centered", "top"), [(True, 5), (False, 0)])
def test_a_letterbox_and_its_mask(centered, top):
    steps = ImageSteps(fit="letterbox", fill=114, centered=centered, mask="mask")
    x = photo(65, 100)
    feeds = preprocessor(steps, network((1, 32, 32, 3), np.uint8, mask=(1, 32, 32)))(x)
    expected, mask = np.full((32, 32, 3), 114), np.zeros((32, 32))
    expected[top : top + 21], mask[top : top + 21] = pillow_resized(x, 21, 32), 1
    np.testing.assert_array_equal(feeds["image"][0], expected)
    np.testing.assert_array_equal(feeds["mask"][0], mask)


def test_free_sizes_are_those_of_detrs_processor():
    transforms = pytest.importorskip("transformers.image_transforms")
    steps = ImageSteps(fit="keep-aspect", shortest_edge=80, longest_edge=133, mask="mask")
    run = preprocessor(steps, network(FREE, np.uint8, mask=(1, "height", "width")))
    for shape in [(1, 1), (50, 134), *np.random.default_rng(0).integers(5, 400, (200, 2)).tolist()]:
        size = transforms.get_size_with_aspect_ratio(shape, 80, 133)
        feeds = run(np.zeros((*shape, 3), np.uint8))
        assert feeds["image"].shape == (1, *size, 3), shape
        np.testing.assert_array_equal(feeds["mask"], np.ones((1, *size)))


def test_free_sizes_never_vanish_and_can_be_multiples():
    run = pixels_of(FREE, fit="keep-aspect", longest_edge=100, multiple=16)
    assert run(photo(300, 400)).shape == (64, 96, 3)
    assert run(photo(1, 4000)).shape == (16, 96, 3)


def test_a_very_thin_photo_is_cropped_without_being_resized_whole():
    x = np.full((1, 2**20, 3), 77, np.uint8)
    assert (pixels_of((1, 224, 224, 3), fit="crop")(x) == 77).all()


@pytest.mark.parametrize("options", [{}, {"fit": "crop"}, {"fit": "letterbox"}])
def test_an_empty_photo_is_refused(options):
    with pytest.raises(InputError, match="the image is 7 pixels wide and 0 high"):
        pixels_of((1, 8, 8, 3), **options)(np.zeros((0, 7, 3), np.uint8))


def test_without_fitting_the_size_must_be_right():
    run = pixels_of((1, 8, 9, 3), fit="none")
    np.testing.assert_array_equal(run(photo(8, 9)), photo(8, 9))
    with pytest.raises(InputError, match="must be 9 pixels wide"):
        run(photo(8, 10))


@pytest.mark.parametrize(
    ("options", "shape", "message"),
    [
        ({"crop_fraction": 0.9}, FREE, 'crop_fraction has no effect with fit="stretch"'),
        ({"fit": "crop", "crop_fraction": 0.9, "shortest_edge": 9}, FREE, "only one of"),
        ({"std": (1, 0, 1)}, FREE, "std must be above 0"),
        ({"mean": np.nan}, FREE, "finite"),
        ({"fit": "letterbox", "fill": 256}, FREE, "from 0 to 255"),
        ({"fit": "keep-aspect"}, FREE, "needs shortest_edge"),
        ({}, FREE, "give size"),
        ({"fit": "keep-aspect", "shortest_edge": 8}, (1, 8, 8, 3), "needs a free height"),
        ({"size": (9, 9)}, (1, 8, 8, 3), r"the network takes \[1, 8, 8, 3\]"),
        ({"mean": (1, 2)}, (1, 8, 8, 3), "mean has 2 numbers"),
        ({"channels": "bgr"}, (1, 8, 8, 1), "does not fit bgr"),
        ({"mask": "pixel_mask"}, (1, 8, 8, 3), 'no input "pixel_mask"'),
        ({}, (1, 784), "shows no image"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, shape, message):
    with pytest.raises(ConversionError, match=message):
        preprocessor(ImageSteps(**options), network(shape))
