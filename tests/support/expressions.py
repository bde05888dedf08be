# ruff: noqa: E501
"""TensorFlow expressions, each with NumPy's way to the same result.

They are text so that they read as a table. `x` and `y` are [4, 3, 5] floats, `u` is within (0, 1),
`m` is [3, 5, 5], `i` is [4, 3] integers from 0 to 4, and `image` is [2, 6, 7, 4].
"""

import math

import numpy as np

_random = np.random.default_rng(0)
ARRAYS = {
    "x": _random.standard_normal((4, 3, 5), np.float32),
    "y": _random.standard_normal((4, 3, 5), np.float32),
    "u": _random.uniform(0.05, 0.95, (4, 3, 5)).astype(np.float32),
    "m": _random.standard_normal((3, 5, 5), np.float32),
    "i": _random.integers(0, 5, (4, 3)).astype(np.int32),
    "image": _random.standard_normal((2, 6, 7, 4), np.float32),
}
FILTERS = _random.standard_normal((3, 2, 4, 2), np.float32)


def windows(image, size, strides=(1, 1), pads=((0, 0), (0, 0)), fill=0):
    """[batch, rows, columns, channels, height, width]"""
    padded = np.pad(image, [(0, 0), *pads, (0, 0)], constant_values=fill)
    views = np.lib.stride_tricks.sliding_window_view(padded, size, (1, 2))
    return views[:, :: strides[0], :: strides[1]]


def softmax(x, axis=-1):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def scattered(base, indices, updates, function):
    result = base.copy()
    function.at(result, indices, updates)
    return result


def spread_out(image, filters):
    """A transposed convolution of stride 2, by its definition."""
    result = np.zeros((2, 13, 14, filters.shape[2]), np.float32)
    for row, column in np.ndindex(image.shape[1:3]):
        patch = np.einsum("nc,hwoc->nhwo", image[:, row, column], filters)
        result[:, 2 * row : 2 * row + 3, 2 * column : 2 * column + 2] += patch
    return result


NAMES = {"np": np, "w": FILTERS, "erf": np.vectorize(math.erf, [np.float32])} | {
    function.__name__: function for function in (windows, softmax, scattered, spread_out)
}

_SAME_IN_NUMPY = """
    x + y * 2 - 1 / u | -x ** 2 + abs(y) | 2 ** x | u ** 0.5 | x // u | x % u | x @ m[0]
    (i - 2) // 2 | (i - 2) % 3 | i / 2 | ~(x < y) & (x >= 0) ^ (y > 0.5) | (i == 2) != (i <= 1)
    np.arange(5, dtype='f') * x | np.float32(2) - x | x + np.ones(5, 'f')
    x[1] | x[-1, 1:] | x[:, ::-1, 1::2] | x[..., None, -2] | x[None, 3:0:-2, :, 4] | x[5:]
    x[x > 0] | x[i > 1] | x[i[0, 0] // 2, i[0, 1] :]
"""
_UNARY = "abs sign floor ceil round square exp expm1 sin cos tan atan sinh cosh tanh asinh negative"
_UNARY_ON_FRACTIONS = "sqrt log log1p asin acos atanh reciprocal"
_BINARY = "add subtract multiply divide minimum maximum atan2 less greater_equal not_equal"

_PAIRS = """
tf.math.rsqrt(u) => 1 / np.sqrt(u)
tf.math.erf(x) => erf(x)
tf.math.acosh(u + 1) => np.acosh(u + 1)
tf.sigmoid(x) => 1 / (1 + np.exp(-x))
tf.math.softplus(x * 30) => np.logaddexp(x * 30, 0)
tf.math.log_sigmoid(x) => -np.logaddexp(-x, 0)
tf.math.divide_no_nan(x, tf.floor(u * 2)) => x * np.floor(u * 2)
tf.math.xlogy(tf.floor(u * 2), tf.floor(u * 2) * u) => np.floor(u * 2) * np.log(u)
tf.math.squared_difference(x, y) => (x - y) ** 2
tf.math.is_finite(1 / tf.floor(u * 2)) => u >= 0.5
tf.math.is_nan(tf.sqrt(x)) => x < 0
tf.add_n([x, y, u]) => x + y + u
tf.clip_by_value(x, -0.5, u) => np.clip(x, -0.5, u)
tf.cast(x * 3, tf.int32) => (x * 3).astype('i')
tf.shape(x) => np.int32(x.shape)
tf.size(x) + tf.rank(x) => np.int32(63)
tf.zeros(tf.shape(x)) + tf.ones_like(x) + tf.fill([5], 2.0) => np.full_like(x, 3)
tf.eye(3, 4, [tf.shape(x)[0]]) => np.tile(np.eye(3, 4, dtype='f'), (4, 1, 1))
tf.range(tf.shape(x)[0]) => np.arange(4, dtype='i')
tf.range(tf.shape(x)[0] + 6, 1, -4) => np.int32([10, 6, 2])
tf.range(0, 1, 0.25) => np.float32([0, 0.25, 0.5, 0.75])
tf.linspace(x[0, 0], y[0, 0], 7) => np.linspace(x[0, 0], y[0, 0], 7)
tf.stack(tf.meshgrid(x[0, 0], y[:, 0, 0])) => np.stack(np.meshgrid(x[0, 0], y[:, 0, 0]))
tf.reshape(x, [tf.shape(x)[0], -1]) => x.reshape(4, -1)
tf.reshape(x, tf.concat([[-1], tf.shape(x)[2:]], 0)) => x.reshape(-1, 5)
tf.transpose(x) => x.T
tf.transpose(x, [0, 2, 1]) => x.mT
tf.squeeze(tf.expand_dims(x, -1)[:, :1], [1]) => x[:, 0, :, None]
tf.broadcast_to(x[0, 0], [2, 5]) => np.broadcast_to(x[0, 0], (2, 5))
tf.concat([x, y, u], -2) => np.concatenate([x, y, u], -2)
tf.stack(tf.unstack(x, axis=1), -1) => x.mT
tf.split(x, 2)[1] => x[2:]
tf.split(x, [1, -1, 2], -1)[1] => x[..., 1:3]
tf.tile(x, [2, 1, 3]) => np.tile(x, (2, 1, 3))
tf.repeat(x, 2, 1) => np.repeat(x, 2, 1)
tf.repeat(x, [2, 0, 1], 1) => np.repeat(x, [2, 0, 1], 1)
tf.pad(x, [[0, 0], [1, 2], [3, 0]], constant_values=7) => np.pad(x, [[0, 0], [1, 2], [3, 0]], constant_values=7)
tf.pad(x, [[1, 1], [1, 2], [3, 0]], 'REFLECT') => np.pad(x, [[1, 1], [1, 2], [3, 0]], 'reflect')
tf.reverse(x, [0, 2]) => x[::-1, :, ::-1]
tf.reverse_sequence(x, [3, 3, 3, 3], 1) => x[:, ::-1]
tf.roll(x, [1, -2], [0, 2]) => np.roll(x, [1, -2], [0, 2])
tf.slice(x, [1, 0, 2], [2, -1, 3]) => x[1:3, :, 2:5]
tf.gather(x, i, axis=2) => x[:, :, i]
tf.gather(x, i, batch_dims=2) => np.take_along_axis(x, i[..., None], 2)[..., 0]
tf.gather(x, i, axis=2, batch_dims=1) => np.stack([a[:, b] for a, b in zip(x, i)])
tf.gather_nd(x, i[:, :2] % 3) => x[i[:, 0] % 3, i[:, 1] % 3]
tf.gather_nd(x, i[:, :1] % 3, batch_dims=1) => x[np.arange(4), i[:, 0] % 3]
tf.scatter_nd(i[..., None], x, [6, 5]) => scattered(np.zeros((6, 5), 'f'), i, x, np.add)
tf.tensor_scatter_nd_max(m[0], i[..., None], x) => scattered(m[0], i, x, np.maximum)
tf.tensor_scatter_nd_update(x, [[1]], y[:1]) => np.stack([x[0], y[0], x[2], x[3]])
tf.math.unsorted_segment_sum(x, i - 1, 4) => scattered(np.zeros((5, 5), 'f'), i, x, np.add)[1:]
tf.where(x > 0, x, 0.5) => np.where(x > 0, x, 0.5)
tf.where(x > 1) => np.argwhere(x > 1)
tf.boolean_mask(x, y[0, :, 0] > 0, axis=1) => x[:, y[0, :, 0] > 0]
tf.one_hot(i, 4) => np.eye(5, 4, dtype='f')[i]
tf.one_hot(i, 5, 3, -1, axis=0) => np.moveaxis(np.eye(5, dtype='i')[i] * 4 - 1, -1, 0)
tf.sequence_mask(i) => np.arange(i.max()) < i[..., None]
tf.reduce_sum(x, [0, -1]) => x.sum((0, -1))
tf.reduce_mean(x, 0, keepdims=True) => x.mean(0, keepdims=True)
tf.reduce_mean(i, 0) => i.mean(0).astype('i')
tf.reduce_prod(x, 1) => x.prod(1)
tf.reduce_max(x) - tf.reduce_min(x, 2) => x.max() - x.min(2)
tf.reduce_all(x > -1, 1) ^ tf.reduce_any(x > 1, 1) => (x > -1).all(1) ^ (x > 1).any(1)
tf.math.reduce_std(x, 0) => x.std(0)
tf.reduce_logsumexp(x * 99, 1) => np.logaddexp.reduce(x * 99, 1)
tf.math.count_nonzero(i, 0) => np.count_nonzero(i, 0)
tf.argmax(x) => x.argmax(0)
tf.argmin(i, -1) => i.argmin(-1)
tf.cumsum(x, 1, exclusive=True, reverse=True) => x[:, ::-1].cumsum(1)[:, ::-1] - x
tf.math.cumprod(x) => x.cumprod(0)
tf.math.top_k(x, 2).indices => np.argsort(-x)[..., :2].astype('i')
tf.sort(x, 0) => np.sort(x, 0)
tf.argsort(x, 1, 'DESCENDING') => np.argsort(-x, 1).astype('i')
tf.math.confusion_matrix(i[:, 0], i[:, 1], 5) => scattered(np.zeros((5, 5), 'i'), (i[:, 0], i[:, 1]), 1, np.add)
tf.norm(x, axis=1) + tf.norm(x, 3, 1) => np.linalg.norm(x, axis=1) + np.linalg.norm(x, 3, 1)
tf.math.l2_normalize(x, -1) => x / np.linalg.norm(x, axis=-1, keepdims=True)
tf.clip_by_norm(x, 2.0, [2]) => x * 2 / np.maximum(np.linalg.norm(x, axis=2, keepdims=True), 2)
tf.clip_by_global_norm([x, y], 1.0)[0][1] => y / np.linalg.norm([x, y])
tf.matmul(x, y, transpose_b=True) => x @ y.mT
tf.linalg.matvec(m, x[0]) => np.einsum('bij,bj->bi', m, x[0])
tf.einsum('bik,ikj->bj', x, m) => np.einsum('bik,ikj->bj', x, m)
tf.tensordot(x, m, [[1, 2], [0, 2]]) => np.tensordot(x, m, [[1, 2], [0, 2]])
tf.linalg.band_part(x, 1, -1) => np.triu(x, -1)
tf.linalg.diag(x) => x[..., None] * np.eye(5, dtype='f')
tf.linalg.trace(x) => np.trace(x, 0, 1, 2)
tf.linalg.det(m) => np.linalg.det(m)
tf.linalg.inv(m) => np.linalg.inv(m)
tf.linalg.solve(m, m[:, ::-1, :2]) => np.linalg.solve(m, m[:, ::-1, :2])
tf.linalg.cholesky(tf.matmul(x, x, transpose_b=True)) => np.linalg.cholesky(x @ x.mT)
tf.linalg.qr(tf.linalg.matrix_transpose(x))[0] => np.linalg.qr(x.mT)[0]
tf.linalg.qr(x)[1] => np.linalg.qr(x)[1]
tf.nn.relu(x) + tf.nn.relu6(y * 9) => np.maximum(x, 0) + np.clip(y * 9, 0, 6)
tf.nn.leaky_relu(x) => np.maximum(x, x * 0.2)
tf.nn.elu(x) => np.where(x > 0, x, np.expm1(x))
tf.nn.gelu(x) => x * (1 + erf(x / 2**0.5)) / 2
tf.nn.silu(x) => x / (1 + np.exp(-x))
tf.nn.softmax(x, 1) => softmax(x, 1)
tf.nn.log_softmax(x) => np.log(softmax(x))
tf.nn.softmax_cross_entropy_with_logits(tf.nn.softmax(y), x) => -(softmax(y) * np.log(softmax(x))).sum(-1)
tf.nn.sparse_softmax_cross_entropy_with_logits(i, x) => -np.log(np.take_along_axis(softmax(x), i[..., None], 2))[..., 0]
tf.nn.sigmoid_cross_entropy_with_logits(u, x) => np.logaddexp(x, 0) - x * u
tf.math.in_top_k(i[:, 0], x[:, 0], 2) => (np.argsort(-x[:, 0])[:, :2] == i[:, :1]).any(1)
tf.unique(i[:, 0] % 3).y => (i[:, 0] % 3)[np.sort(np.unique(i[:, 0] % 3, True)[1])]
tf.gather(*tf.unique(tf.reshape(i, [-1]))) => i.ravel()
tf.searchsorted([0, 1, 1, 3], i[:, 0], 'right') => np.searchsorted([0, 1, 1, 3], i[:, 0], 'right').astype('i')
tf.math.bincount(i, minlength=7) => np.bincount(i.ravel(), minlength=7).astype('i')
tf.math.bincount(i, x[..., 0], maxlength=3) => np.bincount(i.ravel(), x[..., 0].ravel())[:3].astype('f')
tf.math.unsorted_segment_mean(x, [2, 0, 2, -1], 3) => np.stack([x[1], 0 * x[1], (x[0] + x[2]) / 2])
tf.strided_slice(x, [1, 2], [4, 0], [2, -1]) => x[1:4:2, 2:0:-1]
tf.switch_case(i[0, 0] * 0 + 1, [lambda: x, lambda: y, lambda: u]) => y
tf.switch_case(i[0, 0] + 5, {0: lambda: x, 1: lambda: y}, lambda: u) => u
tf.linalg.set_diag(x, y[..., 0]) => np.where(np.eye(3, 5), y[..., :1], x)
tf.linalg.normalize(x, 1, -1)[0] => x / abs(x).sum(-1, keepdims=True)
tf.stack(tf.linalg.slogdet(m)) => np.stack(np.linalg.slogdet(m))
tf.linalg.triangular_solve(m + 4 * tf.eye(5), m, adjoint=True) => np.linalg.solve(np.tril(m + 4 * np.eye(5, dtype='f')).mT, m)
tf.nn.weighted_cross_entropy_with_logits(u, x, 3.0) => 3 * u * np.log1p(np.exp(-x)) + (1 - u) * np.log1p(np.exp(x))
tf.nn.compute_average_loss(x[:, 0], u[:, 0, 0]) => (x[:, 0] * u[:, 0, :1]).sum() / 4
tf.nn.l2_loss(x) => (x * x).sum() / 2
tf.nn.bias_add(x, y[0, 0]) => x + y[0, 0]
tf.nn.embedding_lookup(m[0], i) => m[0][i]
tf.nn.batch_normalization(x, *tf.nn.moments(x, [0]), 1.0, 2.0, 0.1) => (x - x.mean(0)) / np.sqrt(x.var(0) + 0.1) * 2 + 1
tf.nn.conv2d(image, w, 1, 'VALID') => np.einsum('nrcihw,hwio->nrco', windows(image, (3, 2)), w)
tf.nn.conv2d(image, w, [1, 2, 2, 1], 'SAME') => np.einsum('nrcihw,hwio->nrco', windows(image, (3, 2), (2, 2), [(0, 1), (0, 1)]), w)
tf.nn.conv1d(image[:, 0], w[0], 2, 'VALID') => np.einsum('ncihw,hwio->nco', windows(image, (1, 2), (1, 2))[:, 0], w[:1])
tf.nn.depthwise_conv2d(image, w, [1, 1, 1, 1], 'VALID') => np.einsum('nrcihw,hwio->nrcio', windows(image, (3, 2)), w).reshape(2, 4, 6, 8)
tf.nn.conv2d_transpose(image, w.mT, [tf.shape(image)[0], 13, 14, 2], 2, 'VALID') => spread_out(image, w.mT)
tf.nn.max_pool2d(image, 2, 2, 'SAME') => windows(image, (2, 2), (2, 2), [(0, 0), (0, 1)], -np.inf).max((4, 5))
tf.nn.avg_pool2d(image, 3, 1, 'SAME') => np.nanmean(windows(image, (3, 3), (1, 1), [(1, 1)] * 2, np.nan), (4, 5))
tf.nn.space_to_depth(tf.nn.depth_to_space(image, 2), 2) => image
tf.image.resize(image, [12, 14], 'nearest') => image.repeat(2, 1).repeat(2, 2)
tf.image.resize(image, [3, 7]) => (image[:, ::2] + image[:, 1::2]) / 2
tf.image.flip_left_right(image) => image[:, :, ::-1]
tf.scan(lambda a, b: a * b, x) => x.cumprod(0)
tf.scan(lambda a, b: a + b, x, y[0], reverse=True) => x[::-1].cumsum(0)[::-1] + y[0]
tf.map_fn(lambda a: a[0] * y[0], x) => x[:, :1] * y[0]
tf.cond(x[0, 0, 0] > y[0, 0, 0], lambda: x * y, lambda: -x) => x * y if x[0, 0, 0] > y[0, 0, 0] else -x
tf.while_loop(lambda n, a: n < 3, lambda n, a: (n + 1, a * y), (0, x))[1] => x * y**3
"""

EXPRESSIONS = dict(
    [(text.strip(),) * 2 for line in _SAME_IN_NUMPY.split("\n")[1:-1] for text in line.split("|")]
    + [(f"tf.math.{name}(x)", f"np.{name}(x)") for name in _UNARY.split()]
    + [(f"tf.math.{name}(u)", f"np.{name}(u)") for name in _UNARY_ON_FRACTIONS.split()]
    + [(f"tf.math.{name}(x, y[0])", f"np.{name}(x, y[0])") for name in _BINARY.split()]
    + [tuple(line.split(" => ")) for line in _PAIRS.strip().split("\n")]
)
