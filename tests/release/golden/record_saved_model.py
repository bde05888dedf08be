"""Wrote 0.3-saved-model. Give a new folder's path to record a later version of the format."""

import sys

import edgeflow as ef


class Accumulator(ef.Module):
    def __init__(self):
        self.weights = {"scale": ef.Variable([2.0, 3.0], name="scale")}
        self.totals = [ef.Variable(10.0, trainable=False, name="total")]
        self.offset = ef.constant(0.5)

    @ef.function
    def __call__(self, x, shifted=False):
        scale = self.weights["scale"]
        return x * scale * ef.stop_gradient(scale) + (self.offset if shifted else 0)

    @ef.function(input_signature=[ef.TensorSpec([None])])
    def add(self, values):
        total = self.totals[0].read_value()
        for value in values:
            total += value
        return {"total": self.totals[0].assign(total)}


if __name__ == "__main__":
    accumulator = Accumulator()
    accumulator(ef.ones(2))
    accumulator(ef.ones(2), shifted=True)
    ef.saved_model.save(accumulator, sys.argv[1])
