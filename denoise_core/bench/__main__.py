"""One entrant in a process of its own, so that its start-up and its memory are its alone.

It reads a job's name from each line of its input, and answers with a line of JSON.
"""

import json
import sys
import time
from importlib import import_module
from typing import Any

import numpy as np

from ..errors import QuellError
from . import entrants


def _memory(gpu: bool) -> int:
    """Bytes in use on the GPU, or the most that this process has ever had in main memory."""
    if gpu:
        free, total = import_module("cupy").cuda.runtime.memGetInfo()
        return int(total - free)
    if sys.platform == "win32":
        return 0
    resource = import_module("resource")
    peak: int = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


def _answer(**fields: Any) -> None:
    print(json.dumps(fields), flush=True)


def serve(height: int, width: int, gpu: bool, settings: dict[str, Any]) -> None:
    random = np.random.default_rng(0)
    images = [random.random((height, width, 3), np.float32) for _ in range(3)]
    # The result, the prefiltered guides and a GPU's copy of the inputs are not working memory.
    pictures = 1 + 2 * (settings["prefilter"] == "accurate") + 3 * gpu
    before = _memory(gpu) + pictures * images[0].nbytes

    start = time.perf_counter()
    entrant = entrants.oidn if settings["backend"].startswith("oidn") else entrants.quell
    jobs = entrant(images, settings)
    jobs["arrays"]()
    seconds, after = time.perf_counter() - start, _memory(gpu)
    _answer(seconds=seconds, memory=max(after - before, 0) if after else None)

    for line in sys.stdin:
        start = time.perf_counter()
        jobs[line.strip()]()
        _answer(seconds=time.perf_counter() - start)


if __name__ == "__main__":
    try:
        serve(**json.loads(sys.argv[1]))
    except QuellError as error:
        _answer(error=str(error))
    except KeyboardInterrupt:
        pass
