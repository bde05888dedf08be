"""House prices around Boston, by Harrison and Rubinfeld (1978).

One feature rests on an assumption about race. For new work, prefer `california_housing`.
"""

from edgeflow.keras.datasets.files import Splits, fetched, held_out, shuffled_table

__all__ = ["load_data"]

_SHA256 = "f553886a1f8d56431e820c5b82552d9d95cfcb96d1e678153f8839538947dff5"


def load_data(path: str = "boston_housing.npz", test_split: float = 0.2, seed: int = 113) -> Splits:
    """Thirteen features of each district, and its median price in thousands of dollars."""
    file = fetched("boston_housing.npz", _SHA256, path)
    return held_out(*shuffled_table(file, seed), test_split)
