"""A decoder that is nothing but cached attention, and the same from its definition."""

from dataclasses import dataclass

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.caches import KeyValueCaches, Rotary
from edgeflow_converter.conversion import compile_program
from edgeflow_converter.ir import Graph, Port, Program, parameter


@dataclass(frozen=True)
class Decoder:
    """Each layer's result is the next one's queries. A token is its queries, keys and values."""

    query_heads: int = 6
    heads: int = 2
    depth: int = 16
    layers: int = 2
    dtype: type = np.float16
    cap: float = 0.0
    window: int = 0
    pairs: int = 8
    interleaved: bool = False

    @property
    def frequencies(self):
        return (10000.0 ** -np.linspace(0, 1, self.pairs, endpoint=False)).astype(np.float32)

    def tokens(self, count, seed=0):
        shape = count, self.query_heads + 2 * self.heads, self.depth
        return np.random.default_rng(seed).standard_normal(shape, np.float32)

    def program(self, token_count="tokens"):
        """A run fails, after its last layer, if a result is NaN."""
        x = parameter(np.float32, (token_count, self.query_heads + 2 * self.heads, self.depth))
        ends = np.cumsum([0, self.query_heads, self.heads, self.heads]).tolist()
        y, keys, values = (arrays.slice_axis(x, 1, *ends[i : i + 2]) for i in range(3))
        caches = KeyValueCaches(self.layers, self.heads, self.depth, self.dtype)
        positions = caches.positions(arrays.size(x, 0))
        rotary = Rotary.at(positions, self.frequencies, interleaved=self.interleaved)
        options = {"scale": self.depth**-0.5, "cap": self.cap, "window": self.window}
        for layer in range(self.layers):
            y = caches.attend(layer, y, keys, values, rotary=rotary, **options)
        y = p.check(y, arrays.reduce(p.reduce_min, p.equal(y, y)), message="a result is NaN")
        graph = caches.kept_by(Graph((x,), (y,), (Port("tokens"),), (Port("y"),)))
        return Program({"main": graph})

    def file(self):
        return compile_program(self.program())

    def turned(self, x):
        """Each pair is a complex number, which is multiplied by exp(i * position * frequency)."""
        real, imaginary = slice(0, self.pairs), slice(self.pairs, 2 * self.pairs)
        if self.interleaved:
            real, imaginary = slice(0, 2 * self.pairs, 2), slice(1, 2 * self.pairs, 2)
        angles = np.arange(len(x), dtype=np.float32)[:, None, None] * self.frequencies
        numbers = (x[..., real] + 1j * x[..., imaginary]) * np.exp(1j * angles.astype(np.float64))
        y = x.astype(np.float64)
        y[..., real], y[..., imaginary] = numbers.real, numbers.imag
        return y

    def expected(self, tokens):
        """For a whole sequence, one query at a time, in float64."""
        y, keys, values = np.split(tokens, [self.query_heads, self.query_heads + self.heads], 1)
        keys, values = (x.astype(self.dtype).astype(float) for x in (self.turned(keys), values))
        for _ in range(self.layers):
            queries, y = self.turned(y), np.empty(y.shape)
            for position, head in np.ndindex(len(tokens), self.query_heads):
                shared = head // (self.query_heads // self.heads)
                seen = slice(max(position + 1 - self.window, 0) if self.window else 0, position + 1)
                scores = keys[seen, shared] @ queries[position, head] / np.sqrt(self.depth)
                weights = np.exp(self.cap * np.tanh(scores / self.cap) if self.cap else scores)
                y[position, head] = weights @ values[seen, shared] / weights.sum()
        return y


def fed(interpreter, tokens, cuts=()):
    """The results for all the tokens, which are given in pieces."""
    return np.concatenate([interpreter(piece) for piece in np.split(tokens, cuts)])
