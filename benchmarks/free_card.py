"""A model of an NVIDIA back end on which all work is free, to time what is left for the host."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock
from weakref import WeakKeyDictionary

import numpy as np

# Like the pinned buffers, it is used again and again.
_BUFFER = np.empty(1 << 20, np.float32)


class Clock:
    """Processor time, less what was free."""

    saved = 0.0

    @classmethod
    def now(cls) -> float:
        return time.process_time() - cls.saved

    @classmethod
    @contextmanager
    def stopped(cls) -> Iterator[None]:
        start = time.thread_time()
        yield
        cls.saved += time.thread_time() - start


def _free(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    def mapped(change: Callable[[Any], Any], value: Any) -> Any:
        is_many = type(value) in (list, tuple)
        return type(value)(mapped(change, each) for each in value) if is_many else change(value)

    def bare(value: Any) -> Any:
        return mapped(lambda each: each.values if isinstance(each, OnCard) else each, value)

    with Clock.stopped():
        result = function(*bare(arguments), **{name: bare(v) for name, v in keywords.items()})
    return mapped(lambda each: OnCard(each) if isinstance(each, np.ndarray) else each, result)


class OnCard(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, values: Any) -> None:
        self.values = values

    def __dlpack_device__(self) -> tuple[int, int]:
        return 2, 0

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        return _free(ufunc, *inputs, **keywords)

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        return _free(function, *arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.values, name)
        return (lambda *a, **k: _free(found, *a, **k)) if callable(found) else found

    def __getitem__(self, index: Any) -> Any:
        return _free(self.values.__getitem__, index)

    def __setitem__(self, index: Any, value: Any) -> None:
        _free(self.values.__setitem__, index, value)

    def __len__(self) -> int:
        return len(self.values)

    def get(self) -> Any:
        return self.values.copy()


class FreeCard:
    """The host still pays for packing each image that crosses the link."""

    name, hardware = "cuda", "a model"

    def __init__(self, processor: Any) -> None:
        self._processor = processor
        self._kept: WeakKeyDictionary[object, OnCard] = WeakKeyDictionary()

    @classmethod
    def install(cls, runner: Any) -> None:
        """For the rest of this process."""
        runner.backend = cls(runner.backend)
        sys.modules["cupy"] = mock.Mock(ndarray=OnCard)

    def __getattr__(self, name: str) -> Any:
        return lambda *arguments: _free(getattr(self._processor, name), *arguments)

    def upload(self, array: Any) -> OnCard:
        if isinstance(array, OnCard):
            return array
        rows = _BUFFER.size // array[0].size
        for band in np.split(array, range(rows, len(array), rows)):
            _BUFFER[: band.size].reshape(band.shape)[...] = band
        return OnCard(array)

    def keep(self, owner: object, read: Callable[[], Any]) -> OnCard:
        if owner not in self._kept:
            self._kept[owner] = self.upload(read())
        return self._kept[owner]

    def download(self, image: OnCard) -> Any:
        return image.get()

    def memory_available(self) -> int:
        return 4 * 10**9
