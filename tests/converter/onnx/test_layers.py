"""Layers against ONNX Runtime, at free sizes and with what ONNX's own cases leave out."""

import itertools

import numpy as np
import pytest

from support.onnx_models import assert_matches_peer, noise, parsed


def image_model(node, rank, channels=4, outputs="float y", opset=22, **weights):
    sizes = ", ".join(["depth", "height", "width"][-rank:])
    ports = outputs.replace("float ", "float[] ").replace("int64 ", "int64[] ")
    return parsed(f"(float[n, {channels}, {sizes}] x) => ({ports}) {{ {node} }}", opset, **weights)


def images(rank, channels=4):
    return noise(2, channels, *(7, 8, 9)[-rank:]), noise(1, channels, *(6, 11, 10)[-rank:])


def geometry(rank, form):
    return {
        "plain": f"strides={[1] * rank}",
        "uneven": f"strides={[2, 1, 3][-rank:]}, pads={[1, 0, 1][-rank:] + [0, 1, 1][:rank]}",
        "dilated": f"dilations={[2, 1, 2][-rank:]}, pads={[1] * 2 * rank}",
        "upper": f'auto_pad="SAME_UPPER", strides={[2] * rank}',
        "lower": f'auto_pad="SAME_LOWER", strides={[2] * rank}',
    }[form]


every_window = pytest.mark.parametrize(
    ("rank", "form"),
    list(itertools.product([1, 2, 3], ["plain", "uneven", "dilated", "upper", "lower"])),
)


@every_window
@pytest.mark.parametrize("group", [1, 2, 4])
@pytest.mark.parametrize("kind", ["Conv", "ConvTranspose"])
def test_convolution(kind, rank, form, group):
    channels = (8, 4 // group) if kind == "Conv" else (4, 8 // group)
    node = f"y = {kind} <group={group}, {geometry(rank, form)}> (x, w, b)"
    model = image_model(node, rank, w=noise(*channels, *(2, 3, 3)[-rank:]), b=noise(8))
    assert_matches_peer(model, *images(rank))


@pytest.mark.parametrize("group", [1, 2])
def test_transposed_convolution_with_weights_of_free_channels(group):
    model = parsed(f"""(float[1, c, 5, 6] x, float[c, m, 2, 3] w) => (float[] y) {{
        y = ConvTranspose <group={group}> (x, w) }}""")
    feeds = [(noise(1, c, 5, 6), noise(c, m, 2, 3)) for c, m in ((4, 3), (2, 1))]
    assert_matches_peer(model, *feeds)


def test_integer_convolution_with_a_free_number_of_filters():
    model = parsed("""(uint8[1, 4, 5, 6] x, uint8[m, 2, 2, 3] w) => (int32[] y) {
        y = ConvInteger <group=2> (x, w) }""")
    pixels = np.arange(120, dtype=np.uint8).reshape(1, 4, 5, 6)
    feeds = [(pixels, np.arange(m * 12, dtype=np.uint8).reshape(m, 2, 2, 3)) for m in (2, 6)]
    assert_matches_peer(model, *feeds, tolerance=0)


@pytest.mark.parametrize(
    "options",
    [
        "strides=[2, 3], output_padding=[1, 2]",
        "strides=[2, 2], output_padding=[1, 1], pads=[1, 1, 1, 0]",
        "strides=[3, 3], output_shape=[24, 26]",
        'strides=[3, 3], output_shape=[24, 26], auto_pad="SAME_UPPER"',
    ],
)
def test_transposed_convolution_sizes(options):
    model = image_model(f"y = ConvTranspose <{options}> (x, w)", 2, w=noise(4, 2, 4, 3))
    assert_matches_peer(model, noise(1, 4, 8, 9))


@every_window
@pytest.mark.parametrize("ceil", [0, 1])
def test_pooling(rank, form, ceil):
    shared = f"kernel_shape={[2, 3, 3][-rank:]}, {geometry(rank, form)}"
    shared += "" if "auto_pad" in shared else f", ceil_mode={ceil}"
    counted = int(form != "dilated")
    nodes = f"""y, i = MaxPool <{shared}> (x)
        m = AveragePool <{shared}> (x)
        c = AveragePool <{shared}, count_include_pad={counted}> (x)
        l = LpPool <{shared}, p=3> (x)"""
    outputs = "float y, int64 i, float m, float c, float l"
    assert_matches_peer(image_model(nodes, rank, outputs=outputs), *images(rank))


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize(
    "coordinates",
    ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"],
)
@pytest.mark.parametrize("scales", [(2, 3), (0.7, 1.3)])
def test_resizing_follows_the_input_size(mode, coordinates, scales):
    node = f'y = Resize <mode="{mode}", coordinate_transformation_mode="{coordinates}"> (x, , s)'
    model = image_model(node, 2, s=np.array([1, 1, *scales], np.float32))
    assert_matches_peer(model, noise(1, 4, 8, 9), noise(2, 4, 12, 17))


@pytest.mark.parametrize(("kind", "opset", "scale"), [("Upsample", 9, 2.5), ("Resize", 10, 0.6)])
@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_the_first_versions_of_resizing(kind, opset, scale, mode):
    scales = np.array([1, 1, 2, scale], np.float32)
    model = image_model(f'y = {kind} <mode="{mode}"> (x, s)', 2, opset=opset, s=scales)
    assert_matches_peer(model, *images(2))


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(
    ("kind", "gates", "options"),
    [
        ("RNN", 1, "clip=0.5"),
        ("GRU", 3, "linear_before_reset=0"),
        ("GRU", 3, "linear_before_reset=1, clip=0.8"),
        ("LSTM", 4, "clip=0.7"),
        ("LSTM", 4, "input_forget=1"),
    ],
)
def test_recurrence_with_lengths_and_initial_states(kind, gates, options, direction):
    count, lstm = 1 + (direction == "bidirectional"), kind == "LSTM"
    model = parsed(
        f"""(float[t, n, 3] x, int32[n] lengths, float[{count}, n, 5] h)
        => (float[] y, float[] last {", float[] cell" * lstm}) {{
            y, last {", cell" * lstm} = {kind} <hidden_size=5, direction="{direction}", {options}>
                (x, w, r, b, lengths, h {", h, p" * lstm})
        }}""",
        w=noise(count, 5 * gates, 3),
        r=noise(count, 5 * gates, 5) / 2,
        b=noise(count, 10 * gates),
        p=noise(count, 15),
    )
    short = noise(2, 1, 3), np.int32([2]), noise(count, 1, 5)
    assert_matches_peer(model, (noise(6, 3, 3), np.int32([6, 1, 4]), noise(count, 3, 5)), short)


def test_only_activations_with_parameters_take_the_next_ones():
    model = parsed(
        """(float[t, 2, 3] x) => (float[] y) {
            y = LSTM <hidden_size=2, activations=["HardSigmoid", "Tanh", "LeakyRelu"],
                activation_alpha=[0.3, 0.1], activation_beta=[0.4]> (x, w, r)
        }""",
        w=noise(1, 8, 3),
        r=noise(1, 8, 2),
    )
    assert_matches_peer(model, noise(4, 2, 3))


@pytest.mark.parametrize(
    "node",
    [
        "y = InstanceNormalization (x, g, b)",
        "y = GroupNormalization <num_groups=2> (x, g, b)",
        "v = Abs (g)  y = BatchNormalization (x, g, b, b, v)",
        "y = LRN <size=3, alpha=0.5> (x)",
        "y = LpNormalization <axis=1, p=1> (x)",
        "y = GlobalLpPool <p=3> (x)",
        "y = LogSoftmax <axis=2> (x)",
        'y = Einsum <equation="nchw,ndhw->ncd"> (x, x)',
        'y = Einsum <equation="...hw,c,c->w..."> (x, g, b)',
    ],
)
def test_normalizations_and_contractions_at_free_sizes(node):
    model = image_model(node, 2, opset=21, g=noise(4), b=noise(4, seed=1))
    assert_matches_peer(model, *images(2))


@pytest.mark.parametrize("ratio", [0, 2])
@pytest.mark.parametrize("mode", ["avg", "max"])
def test_regions_partly_outside_the_image(ratio, mode):
    model = parsed(
        f"""(float[2, 3, h, w] x, float[n, 4] r, int64[n] i) => (float[] y) {{
            y = RoiAlign <mode="{mode}", output_height=2, output_width=3, sampling_ratio={ratio},
                spatial_scale=0.5> (x, r, i)
        }}"""
    )
    regions = np.float32([[0, 0, 17, 15], [-6, 3, 9, 25], [4.5, 4, 6, 5]])
    assert_matches_peer(model, (noise(2, 3, 8, 9), regions, np.array([1, 0, 1])))


def test_max_pooling_of_regions():
    model = parsed(
        """(float[2, 3, h, w] x, float[n, 5] r) => (float[] y)
        { y = MaxRoiPool <pooled_shape=[2, 3], spatial_scale=0.5> (x, r) }"""
    )
    regions = np.float32([[1, 0, 0, 17, 15], [0, -9, 3, 9, 40], [0, 5, 4, 6, 5]])
    assert_matches_peer(model, (noise(2, 3, 8, 9), regions))


def test_causal_attention_over_a_growing_cache():
    model = parsed(
        """(float[1, n, 16] q, float[1, n, 8] k, float[1, 2, past, 4] cache)
        => (float[] y, float[] keys, float[] values) {
            y, keys, values = Attention <q_num_heads=4, kv_num_heads=2, is_causal=1>
                (q, k, k, , cache, cache)
        }""",
        opset=23,
    )
    sizes = (3, 2), (1, 5)
    assert_matches_peer(
        model, *((noise(1, n, 16), noise(1, n, 8), noise(1, 2, c, 4)) for n, c in sizes)
    )


@pytest.mark.parametrize("length", [16, 600, 521])
def test_short_time_transforms_of_short_split_and_prime_lengths(length):
    model = parsed(
        "(float[n, t, 1] x) => (float[] y) { y = STFT (x, step, window) }",
        step=np.int64(100),
        window=np.hanning(length).astype(np.float32) / 10,
    )
    assert_matches_peer(model, noise(2, 700, 1), noise(1, 923, 1), tolerance=1e-3)


@pytest.mark.parametrize(
    "node",
    [
        "y = com.microsoft.Gelu (x)",
        "y = com.microsoft.BiasGelu (x, g)",
        "y = com.microsoft.FastGelu (x, g)",
        "y = com.microsoft.QuickGelu (x)",
        "y = com.microsoft.FusedMatMul <alpha=0.5, transB=1> (x, x)",
        "y = com.microsoft.FusedMatMul <transA=1, transBatchA=1, transBatchB=1> (x, x)",
        "s = Sin (x)  y = com.microsoft.SkipLayerNormalization (x, s, g, g, g)",
        "s = Sin (x)  a, , , b = com.microsoft.SkipSimplifiedLayerNormalization (x, s, g)"
        "  y = Add (a, b)",
        "y = SimplifiedLayerNormalization (x, g)",
    ],
)
def test_fusions_of_onnx_runtime(node):
    model = parsed(f"(float[n, t, 6] x) => (float[] y) {{ {node} }}", g=noise(6))
    assert_matches_peer(model, noise(2, 3, 6))


@pytest.mark.parametrize("kind", ["MaxPool", "AveragePool"])
@pytest.mark.parametrize("padding", ["VALID", "SAME_UPPER"])
def test_ceil_mode_holds_beside_auto_pad(kind, padding):
    text = f"""(float[1, 2, n] x) => (float[] y) {{
        y = {kind} <kernel_shape=[2], strides=[2], auto_pad="{padding}", ceil_mode=1> (x) }}"""
    assert_matches_peer(parsed(text), noise(1, 2, 5), noise(1, 2, 6))
