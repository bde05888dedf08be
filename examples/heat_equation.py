"""The heat equation u_t = k (u_xx + u_yy) on a square whose edges are held at 0.

The solver is a convolution in a loop. It is checked against the analytic solution, and its gradient
recovers the diffusivity k from that solution. The file takes any grid and any number of steps.
"""

import sys

import numpy as np

import edgeflow as ef

DIFFUSIVITY, DURATION = 0.7, 0.01
cells, steps = (16, 20) if "--small" in sys.argv else (64, 200)
LAPLACIAN = np.float32([[0, 1, 0], [1, -4, 1], [0, 1, 0]]).reshape(3, 3, 1, 1)


def exact(time: float) -> np.ndarray:
    """Each product of sines decays by itself. The grid leaves the edges out."""
    x, y = np.meshgrid(*[np.arange(1, cells) * np.pi / cells] * 2)
    waves = (
        height
        * np.sin(m * x)
        * np.sin(n * y)
        * np.exp(-DIFFUSIVITY * np.pi**2 * (m * m + n * n) * time)
        for height, m, n in [(1.0, 1, 1), (0.5, 2, 3)]
    )
    return sum(waves).astype(np.float32)[None, :, :, None]


def evolve(heat: ef.Tensor, diffusivity: ef.Tensor, durations: ef.Tensor) -> dict[str, ef.Tensor]:
    """One explicit Euler step for each duration. It is stable while k dt cells² is below 1/4."""
    rate = diffusivity * ef.cast(ef.shape(heat)[1] + 1, ef.float32) ** 2
    later = ef.scan(
        lambda u, dt: u + rate * dt * ef.nn.conv2d(u, LAPLACIAN, 1, "SAME"), durations, heat
    )
    return {"heat": later[-1]}


start, end, durations = exact(0), exact(DURATION), np.full(steps, DURATION / steps, np.float32)
guess = ef.Variable(0.1)
optimizer = ef.keras.optimizers.Adam(ef.keras.optimizers.schedules.CosineDecay(0.05, 100), 0.5, 0.9)


@ef.function
def improve(start: ef.Tensor) -> None:
    with ef.GradientTape() as tape:
        loss = ef.reduce_mean((evolve(start, guess, durations)["heat"] - end) ** 2)
    optimizer.apply_gradients([(tape.gradient(loss, guess), guess)])


for _ in range(100):
    improve(start)
print(f"recovered diffusivity: {float(guess):.4f} (truly {DIFFUSIVITY})")

solver = ef.function(evolve, [ef.TensorSpec(x) for x in ([1, "side", "side", 1], [], ["steps"])])
ef.convert(solver, "heat.eflow")
inputs = {"heat": start, "diffusivity": np.float32(DIFFUSIVITY), "durations": durations}
error = np.abs(ef.Interpreter("heat.eflow").run(inputs)["heat"] - end).max()
print(f"largest error against the analytic solution: {error:.6f}")
print(report := ef.verify(solver, "heat.eflow", inputs))
sys.exit(not report.passed)
