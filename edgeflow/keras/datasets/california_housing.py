"""House prices in California's census of 1990, by Pace and Barry (1997)."""

from edgeflow.keras.datasets.files import Splits, fetched, held_out, shuffled_table

__all__ = ["load_data"]

_SHA256 = "1a2e3a52e0398de6463aebe6f4a8da34fb21fbb6b934cf88c3425e766f2a1a6f"
_ROWS = {"small": 600, "large": None}


def load_data(
    version: str = "large",
    path: str = "california_housing.npz",
    test_split: float = 0.2,
    seed: int = 113,
) -> Splits:
    """Eight features of each district, and its median price in dollars."""
    if version not in _ROWS:
        raise ValueError(f'version is "small" or "large", not {version!r}')
    file = fetched("california_housing.npz", _SHA256, path)
    return held_out(*shuffled_table(file, seed, _ROWS[version]), test_split)
