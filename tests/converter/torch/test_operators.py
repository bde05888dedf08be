"""Each family of operators against PyTorch. A family is one export, since exporting is slow."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import edgeflow as ef
from edgeflow_converter.importers.torch import operators  # noqa: F401
from edgeflow_converter.importers.torch.handlers import find_handler
from support.torch_models import Lambda, assert_agrees, noise, run

aten = torch.ops.aten


def elementwise(x):
    whole, unit, flag = (x * 5).long(), x.tanh() * 0.9, x > 0
    unary = "abs atan asinh ceil cos cosh erf erfc exp exp2 expm1 floor neg round sign sin sinh"
    unary += " trunc signbit"
    return {name: getattr(x, name)() for name in unary.split()} | {
        "bounded": [unit.acos(), unit.asin(), unit.atanh(), unit.log1p(), unit.tan()],
        "positive": [
            f(x * x + 1) for f in (torch.log, torch.log2, torch.log10, torch.rsqrt, torch.acosh)
        ],
        "promoted": [
            whole + 0.5,
            whole / 2,
            whole.int() * whole,
            flag + flag,
            flag * x,
            whole.sqrt().isnan(),
        ],
        "compared": [
            whole < 0.5,
            whole == x,
            flag > ~flag,
            x != 0,
            x.double() >= x,
            (1 / whole).isinf(),
        ],
        "divided": [
            whole // 3,
            whole % -3,
            whole.fmod(3),
            x // 0.3,
            x % 0.7,
            x.div(0.3, rounding_mode="trunc"),
        ],
        "alpha": [x.add(unit, alpha=3), x.sub(2, alpha=3), 1 - x],
        "powers": [x**2, 2**x, x.abs() ** unit, whole**2, x.round(decimals=1)],
        "bits": [
            whole & 6,
            whole | 1,
            whole ^ whole.flip(1),
            whole << 2,
            whole >> 1,
            x.view(torch.int32),
        ],
        "logic": [x.logical_and(whole), whole.logical_not(), flag.logical_xor(whole)],
        "clamped": [
            x.clamp(0.2),
            x.clamp(max=unit),
            whole.clamp(-1, 2),
            whole.clamp(0.5),
            x.clamp(1, 0),
        ],
        "others": [
            x.atan2(unit),
            x.copysign(-unit),
            x.hypot(unit),
            x.log().fmax(unit),
            x.log().nan_to_num(),
        ],
        "chosen": [torch.where(flag, whole, 0.5), x.masked_fill(flag, -1), x.lerp(unit, 0.3)],
    }


def activations(x):
    plain = (
        F.relu,
        F.relu6,
        F.silu,
        F.mish,
        F.hardswish,
        F.hardsigmoid,
        F.selu,
        F.logsigmoid,
        F.softsign,
    )
    return [
        *(function(x * 3) for function in plain),
        *(F.gelu(x), F.gelu(x, approximate="tanh"), F.celu(x, 0.7), F.elu(x, 2), F.glu(x, -1)),
        *(F.softplus(x), F.softplus(x, 2, 1), F.leaky_relu(x, 0.3), F.hardtanh(x, -0.5, 2)),
        *(
            F.prelu(x, noise_of(4)),
            F.threshold(x, 0.1, 7),
            F.softshrink(x),
            F.dropout(x, training=False),
        ),
        *(x.softmax(1), x.log_softmax(2), x.softmax(-1, dtype=torch.float64)),
    ]


def noise_of(*shape):
    """Weights that a trace can hold."""
    return (torch.arange(torch.Size(shape).numel()) * 12.9898).sin().reshape(shape)


def shaping(x):
    changed = x.clone()
    changed[:, 1:3, ::2] *= 2
    changed[:, 0] = 5
    changed.diagonal(1, 2, 3).zero_()
    return [
        changed,
        x.flatten(1),
        x.permute(3, 0, 2, 1),
        x[:, None, -1, 1:-1:2],
        x[:, :1].squeeze((1, 2)),
        x[:, :1].expand(2, -1, 3, -1, -1),
        x.repeat(2, 1, 2, 1, 1),
        x.roll((1, -9), (1, 3)),
        x.roll(3),
        torch.cat([x, torch.empty(0), x.long()], 1),
        torch.stack([x, x], -1),
        *x.split([1, 3], 1),
        *x.chunk(3, -1),
        x.diagonal(-2, 3, 2),
        x.unfold(3, 3, 2),
        x.tril(1),
        x.triu(-1),
        F.pad(x, (1, -2, 0, 3), value=2),
        F.pad(x, (2, 1, -1, 3), "reflect"),
        F.pad(x, (1, 2, 3, 0), "replicate"),
        F.pad(x, (1, 2, 2, 1), "circular"),
        F.pixel_shuffle(x, 2),
        F.pixel_unshuffle(x[:, :, :6], 2),
        (x + 1).as_strided((3, 4), (5, 2), 1),
        x.repeat_interleave(2, 2),
        torch.arange(x.shape[0]),
        torch.arange(9, 1, -3),
        torch.arange(0.5, 2.2, 0.3),
        torch.linspace(0, 1, 5),
        torch.full_like(x, 3, dtype=torch.int32),
        x.new_ones(x.shape[0] * 2 // 3 + 1),
        torch.eye(3),
    ]


def indexing(x):
    pair, column = torch.tensor([2, -1]), torch.tensor([[0], [3], [1]])
    order = x.argsort(-1)
    repeated = order[:, :2, :, :5] // 3
    apart, masked, row = x.clone(), x.clone(), x.clone()
    apart[:, pair, :, column] = noise_of(3, 2, 1, 7)
    masked[x > 1] = 0
    row[:, :, pair] = noise_of(8)
    table, ids = noise_of(8, 3), order.flatten()[:9]
    bags = [
        F.embedding_bag(ids, table, torch.tensor([0, 2, 2, 7]), mode=mode, padding_idx=3)
        for mode in ("sum", "mean", "max")
    ]
    return [
        apart,
        masked,
        row,
        x[:, pair],
        x[:, pair, column],
        x[:, pair, :, column],
        x[x > 0.5],
        (x > 1).nonzero(),
        x.gather(3, repeated),
        x.index_select(2, pair.abs()),
        x.scatter(3, order, x),
        x.scatter(3, repeated, 2.0),
        x.scatter_add(3, repeated, x),
        x.index_add(1, torch.tensor([1, 1]), x[:, :2]),
        *(
            x.scatter_reduce(3, repeated, x, how, include_self=own)
            for how in ("prod", "mean", "amin")
            for own in (True, False)
        ),
        x.masked_scatter(x > 0, x * 2),
        x.masked_select(x[:1] > 0),
        F.embedding(order, table),
        *bags,
        F.one_hot(order, 8),
        torch.bucketize(x, torch.tensor([-1.0, 0, 1])),
        torch.searchsorted(x.sort().values, x, right=True),
    ]


def reductions(x):
    flag, with_nan = x > 0, x.log()
    return [
        x.sum(),
        x.sum((1, -1), keepdim=True),
        flag.sum(2),
        x.mean(1),
        x.mean(dtype=torch.float64),
        x.prod(3),
        x.amax((1, 2)),
        x.amin(),
        x.max(),
        *x.max(1),
        *with_nan.min(2, keepdim=True),
        x.argmax(),
        x.argmin(-1),
        flag.any(1),
        flag.all((2, 3)),
        x.any(),
        x.var(1),
        x.var((2, 3), correction=0),
        x.std(-1, keepdim=True),
        *torch.var_mean(x, 2),
        x.logsumexp(1),
        x.cumsum(2),
        flag.cumsum(1),
        x.cumprod(1),
        *x.topk(2, 2, largest=False),
        *x.sort(1, descending=True),
        *(x.norm(order, -1) for order in (0, 1, 2, 3, torch.inf)),
        F.normalize(x),
        torch.cdist(x, x * 2, 1),
        F.pdist(x[0, 0]),
        F.cosine_similarity(x, x + 1),
    ]


def counting(x):
    whole = (x.abs() * 2).long()
    return [
        x.histc(5, -1, 2),
        x.histc(4),
        whole.flatten().bincount(minlength=3),
        *whole.unique(return_inverse=True, return_counts=True),
        *whole.unique_consecutive(return_inverse=True, return_counts=True),
        *x.kthvalue(3, 2, True),
        *x.median(1),
        x.median(),
        x.log().median(1).values,
    ]


def products(x):
    attend, keys = F.scaled_dot_product_attention, x[:, :2, :5]
    blind = noise_of(7, 7).tril(-1) != 0
    return [
        x @ x.mT,
        x @ noise_of(8),
        F.linear(x, noise_of(3, 8), noise_of(3)),
        torch.einsum("bhqd,bhkd->bkq", x, x),
        torch.addmm(noise_of(7), x[0, 0], x[0, 1].T, beta=2, alpha=0.5),
        torch.baddbmm(x[:, 0, :, :7], x[:, 1], x[:, 2].mT, beta=0),
        attend(x, x, x),
        attend(x, x, x, blind),
        attend(x, x, x[..., :3], noise_of(4, 1, 7), scale=0.2),
        attend(x, keys, keys, is_causal=True, enable_gqa=True),
        attend(x[:, 0], x[:, 1], x[:, 2]),
        attend(x[:1], x, x),
        attend(x, x[:1, :1], x[:1, :1]),
        attend(*[x.unflatten(1, (2, 2))] * 3, blind),
    ]


def norms(x):
    gain, bias = noise_of(4) + 2, noise_of(4)
    return [
        F.layer_norm(x, [8], noise_of(8)),
        F.layer_norm(x, [7, 8], noise_of(7, 8), noise_of(7, 8), 0.1),
        F.rms_norm(x, [8], noise_of(8)),
        F.group_norm(x, 2, gain, bias),
        F.instance_norm(x, weight=gain, bias=bias),
        F.batch_norm(x, bias, gain, gain, bias),
        F.batch_norm(x, None, None, gain, bias, training=True),
        F.instance_norm(x, bias, gain, use_input_stats=False),
        F.local_response_norm(x, 3),
        *aten.native_layer_norm(x, [8], None, None, 1e-3),
        *aten.native_group_norm(x, gain, None, x.shape[0], 4, 56, 2, 1e-3),
    ]


def windows(x):
    volume, columns = x.unflatten(1, (1, 4)), F.unfold(x, (2, 3), (2, 1), 1, (1, 2))
    return [
        F.conv2d(x, noise_of(6, 2, 3, 2), noise_of(6), (2, 1), (1, 0), (1, 2), 2),
        F.conv2d(x[0], noise_of(2, 4, 2, 2), padding="same"),
        F.conv1d(x[:, :, 0], noise_of(4, 1, 3), groups=4),
        F.conv3d(volume, noise_of(2, 1, 2, 3, 3), padding=1),
        F.conv_transpose2d(x, noise_of(4, 3, 3, 3), noise_of(6), 2, 1, 1, 2),
        F.conv_transpose2d(x, noise_of(4, 2, 2, 2), None, 3, 0, 2),
        F.conv_transpose1d(x[:, :, 0], noise_of(4, 2, 3), output_padding=1, dilation=2),
        columns,
        F.fold(columns, (7, 8), (2, 3), (2, 1), 1, (1, 2)),
        *F.max_pool2d(x, 3, 2, 1, ceil_mode=True, return_indices=True),
        F.max_pool1d(x[:, 0], 2, dilation=2),
        F.max_pool3d(volume, 2),
        F.avg_pool2d(x, 3, 2, 1, True),
        F.avg_pool2d(x, 3, 2, 1, True, False),
        F.avg_pool2d(x, 2, divisor_override=3),
        F.avg_pool1d(x[:, 0], 3),
        F.avg_pool3d(volume, 2, 1),
        F.adaptive_avg_pool2d(x, 1),
        F.adaptive_avg_pool2d(x, (7, 4)),
        F.adaptive_avg_pool2d(x, (3, 11)),
        F.adaptive_avg_pool1d(x[:, 0], 5),
        *F.adaptive_max_pool2d(x, (4, 3), True),
    ]


def resizing(x):
    grid = x[:, :2].permute(0, 2, 3, 1)
    return [
        *(
            F.interpolate(x, (5, 19), mode=mode)
            for mode in ("nearest", "nearest-exact", "bilinear", "bicubic", "area")
        ),
        *(
            F.interpolate(x, scale_factor=(1.7, 0.6), mode=mode)
            for mode in ("nearest", "bilinear", "bicubic")
        ),
        *(
            F.interpolate(x, (1, 11), mode=mode, align_corners=True)
            for mode in ("bilinear", "bicubic")
        ),
        *(F.interpolate(x, (3, 11), mode=mode, antialias=True) for mode in ("bilinear", "bicubic")),
        F.interpolate(x[:, 0], 13, mode="linear"),
        F.interpolate(x[:, None], scale_factor=2, mode="trilinear"),
        F.grid_sample(x, grid, "bilinear", "zeros", False),
        F.grid_sample(x, grid, "nearest", "border", True),
        F.grid_sample(x, grid, "bicubic", "reflection", False),
        F.grid_sample(x, grid, "bilinear", "reflection", True),
    ]


def spectra(x):
    spectrum, turns = torch.fft.rfft2(x, norm="ortho"), torch.polar(torch.ones(4), noise_of(4))
    frames = torch.stft(x.flatten(1), 16, 4, window=torch.hann_window(16), return_complex=True)
    return [
        spectrum.real,
        spectrum.imag,
        torch.fft.irfft2(spectrum * spectrum.conj() + 1j, (7, 8)),
        frames.abs(),
        torch.view_as_real(torch.fft.ifft(torch.fft.fft(x, dim=1), norm="forward")),
        torch.fft.irfft(spectrum, 9),
        torch.view_as_real(torch.view_as_complex(x.unflatten(-1, (4, 2))) * turns),
    ]


FAMILIES = (
    elementwise,
    activations,
    shaping,
    indexing,
    reductions,
    counting,
    products,
    norms,
    windows,
    resizing,
    spectra,
)
SLOW = elementwise, shaping, indexing, counting, resizing, spectra


@pytest.mark.parametrize(
    "family", [pytest.param(each, marks=[pytest.mark.slow] * (each in SLOW)) for each in FAMILIES]
)
def test_operators_agree_with_pytorch_at_a_free_batch(family, tmp_path):
    module, path = Lambda(family), tmp_path / "model.eflow"
    ef.convert(
        module, path, example=noise(2, 4, 7, 8), input_shapes={"input_0": ["batch", 4, 7, 8]}
    )
    for batch in 1, 3:
        assert_agrees(path, module, noise(batch, 4, 7, 8, seed=batch))


def test_images_of_any_size_are_pooled_and_resized(tmp_path):
    def model(x):
        y = F.max_pool2d(F.conv2d(x, noise_of(2, 3, 3, 3), stride=2, padding=1), 2, ceil_mode=True)
        restored = F.interpolate(y, x.shape[2:], mode="bilinear")
        return (
            torch.cat([x, restored], 1),
            F.adaptive_avg_pool2d(x, 3),
            F.interpolate(y, scale_factor=1.5),
        )

    module, path = Lambda(model), tmp_path / "model.eflow"
    ef.convert(
        module,
        path,
        example=noise(1, 3, 20, 24),
        input_shapes={"input_0": [1, 3, "height", "width"]},
    )
    assert_agrees(path, module, noise(1, 3, 37, 29))


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.LSTM(3, 5, 2, batch_first=True, bidirectional=True, proj_size=4, dropout=0.5),
        lambda: nn.GRU(3, 5, bidirectional=True),
        lambda: nn.RNN(3, 5, nonlinearity="relu", bias=False),
    ],
)
def test_a_recurrent_layer_takes_any_length(make, tmp_path):
    module, path = make(), tmp_path / "model.eflow"
    ef.convert(module, path, example=noise(2, 4, 3), input_shapes={"input": ["first", "second", 3]})
    assert_agrees(path, module.eval(), noise(9, 6, 3))


def test_random_operators_draw_anew_in_each_run(tmp_path):
    module = Lambda(lambda x: (torch.rand(4000), torch.randn_like(x), torch.randperm(50)))
    ef.convert(module, tmp_path / "model.eflow", example=noise(4000))
    interpreter = ef.Interpreter(tmp_path / "model.eflow")
    uniform, normal, order = run(interpreter, noise(4000)).values()
    assert uniform.mean() == pytest.approx(0.5, abs=0.03)
    assert normal.std() == pytest.approx(1, abs=0.05)
    assert sorted(order) == list(range(50)) != list(order)
    assert (run(interpreter, noise(4000))["output_0"] != uniform).any()


def test_core_aten_has_handlers_but_for_gradients_and_memory():
    names = (
        name.removeprefix("aten::")
        for name in torch._C._dispatch_get_all_op_names()
        if name.startswith("aten::")
    )
    overloads = (
        getattr(getattr(aten, name.partition(".")[0]), name.partition(".")[2] or "default")
        for name in names
    )
    core = [each for each in overloads if torch.Tag.core in each.tags]
    missing = {each.__name__ for each in core if not find_handler(each)}
    assert len(core) > 180
    # Exporting replaces the two that write into their operands.
    assert {name for name in missing if "backward" not in name} == {
        "_native_batch_norm_legit.default",
        "atan2.out",
        "resize_.default",
        "sym_is_contiguous.default",
    }
