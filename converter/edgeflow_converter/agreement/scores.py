"""How a language model's scores for the next token agree with its source's."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from edgeflow_converter.agreement.tally import OutputParity
from edgeflow_converter.ir import DEFAULT_SIGNATURE, Array


def _log_probabilities(scores: Array) -> Array:
    shifted = scores - scores.max()
    return np.asarray(shifted - np.log(np.exp(shifted).sum()))


def _root_of_ratio(squares: float, whole: float) -> float:
    return math.sqrt(squares / whole) if whole else math.inf if squares else 0.0


@dataclass
class ScoreTally:
    """Running sums. A shift of all scores changes no probability, so it is no error to speak of."""

    tokens: int = 0
    _same_choices: int = 0
    _broken: int = 0
    _largest_error: float = 0.0
    _range: float = 0.0
    _squares: float = 0.0
    _error_squares: float = 0.0
    _variance: float = 0.0
    _error_variance: float = 0.0
    _divergence: float = 0.0
    _surprise_before: float = 0.0
    _surprise_after: float = 0.0

    def add(self, expected: Array, actual: Array, next_token: int) -> None:
        self.tokens += 1
        if not np.isfinite(actual).all():
            self._broken += 1
            return
        expected, actual = expected.astype(np.float64), actual.astype(np.float64)
        error = actual - expected
        self._same_choices += int(actual.argmax() == expected.argmax())
        self._largest_error = max(self._largest_error, float(np.abs(error).max()))
        self._range = max(self._range, float(np.ptp(expected)))
        self._squares += float(np.square(expected).sum())
        self._error_squares += float(np.square(error).sum())
        self._variance += float(expected.var())
        self._error_variance += float(error.var())
        before, after = _log_probabilities(expected), _log_probabilities(actual)
        self._divergence += float((np.exp(before) * (before - after)).sum())
        self._surprise_before -= float(before[next_token])
        self._surprise_after -= float(after[next_token])

    @property
    def divergence(self) -> float:
        return max(self._divergence / self.tokens, 0.0)

    @property
    def perplexities(self) -> tuple[float, float]:
        """The source's and the model's."""
        with np.errstate(over="ignore"):
            means = np.exp(np.array([self._surprise_before, self._surprise_after]) / self.tokens)
        return float(means[0]), float(means[1])

    def parity(self, tolerance: float, most_divergence: float) -> OutputParity:
        error_to_variation = _root_of_ratio(self._error_variance, self._variance)
        fault = ""
        if self._broken:
            fault = f"has NaN or infinity after {self._broken:,} of the tokens"
        elif not self.divergence <= most_divergence:
            fault = f"diverges by more than the {most_divergence:g} nats a token of its mode"
        return OutputParity(
            name="scores",
            signature=DEFAULT_SIGNATURE,
            passed=not fault and error_to_variation <= tolerance,
            largest_error=self._largest_error,
            relative_error=_root_of_ratio(self._error_squares, self._squares),
            range=self._range,
            top1_agreement=self._same_choices / self.tokens,
            fault=fault,
            error_to_variation=error_to_variation,
            tolerance=tolerance,
        )
