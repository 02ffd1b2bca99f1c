import gc
import os
import signal
import tempfile

import pytest
from hypothesis import settings

# NumPy's own threads only get in the way of tests that run side by side.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# The user's own self-tests are neither read nor cleared.
CACHE = tempfile.TemporaryDirectory(prefix="quell-cache-")
os.environ["QUELL_CACHE"] = CACHE.name
# A shell has its background jobs ignore Ctrl-C, and so would their children.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


@pytest.fixture(scope="module", autouse=True)
def quick_garbage_collection():
    """The stages collect garbage after each frame, and would go through every imported module."""
    gc.collect()
    gc.freeze()


def pytest_unconfigure():
    gc.unfreeze()  # OpenImageIO would report its frozen objects as leaks.
