"""Sharing work on rows among threads. NumPy releases the interpreter's lock inside its loops."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

# Few enough for a band's temporaries to stay in the cache, and enough to hide Python's share.
_PIXELS_A_BAND = 60_000


def in_bands(work: Callable[[slice], object], size: tuple[int, ...], threads: int) -> None:
    """Call `work` with each band of the rows. The bands do not depend on the thread count."""
    height, width = size[:2]
    rows = max(_PIXELS_A_BAND // width // 4, 1) * 4
    bands = [slice(top, min(top + rows, height)) for top in range(0, height, rows)]
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, bands))
