"""Device arrays that are as strict as CuPy's: they neither mix with NumPy's nor turn into them."""

import inspect
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np

if REAL_CUPY := find_spec("cupy"):
    import cupy as REAL_CUPY  # noqa: N812


class DeviceArray(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, gpu, values, block):
        """`block` is the array's share of the pool, which its views hold on to as well."""
        self._gpu, self._values, self._block = gpu, values, block
        self.data = SimpleNamespace(ptr=values.ctypes.data)
        self.device = gpu.Device(gpu.index)

    def get(self):
        self._gpu.downloaded += self._values.nbytes
        self._gpu.get_current_stream().synchronize()
        return self._values.copy()

    def __array__(self, *arguments, **keywords):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __dlpack__(self):
        return self

    def __dlpack_device__(self):
        return 2, self.device.id

    def __array_ufunc__(self, ufunc, method, *inputs, **keywords):
        assert method == "__call__"
        assert "where" not in keywords
        return self.__array_function__(ufunc, (), inputs, keywords)

    def __array_function__(self, function, types, arguments, keywords):
        if REAL_CUPY and inspect.isfunction(real := getattr(REAL_CUPY, function.__name__)):
            inspect.signature(real).bind(*arguments, **keywords)
        if function.__name__ in ("nonzero", "flatnonzero"):  # The size depends on the values.
            self._gpu.get_current_stream().synchronize()
        return self._compute(function, *arguments, **keywords)

    def __getattr__(self, name):
        if name.startswith("_") or (REAL_CUPY and not hasattr(REAL_CUPY.ndarray, name)):
            raise AttributeError(name)
        found = getattr(self._values, name)
        if callable(found):
            return lambda *arguments, **keywords: self._compute(found, *arguments, **keywords)
        return self._wrap(found, [self])

    def __getitem__(self, index):
        if self._is_fancy(index):
            return self._compute(lambda: self._values[_unwrap(index)])
        return self._wrap(self._values[index], [self])

    def __setitem__(self, index, value):
        self._is_fancy(index)
        self._compute(lambda v: self._values.__setitem__(_unwrap(index), v), value)

    def _is_fancy(self, index):
        arrays = list(_arrays_in(index))
        if any(each.dtype == bool for each in arrays):  # The size depends on the values.
            self._gpu.get_current_stream().synchronize()
        return bool(arrays)

    def __len__(self):
        return len(self._values)

    def __bool__(self):
        return bool(self.get())

    def __float__(self):
        return float(self.get())

    def __int__(self):
        return int(self.get())

    def _compute(self, function, *arguments, **keywords):
        """NumPy needs the values now. To the caller it is a kernel that is queued, and no wait."""
        stream, operands = self._gpu.get_current_stream(), [self, arguments, *keywords.values()]
        stream.drain()
        with np.errstate(all="ignore"):
            keywords = {name: _unwrap(value) for name, value in keywords.items()}
            result = self._wrap(function(*_unwrap(arguments), **keywords), operands)
        self._gpu.enqueue_kernel(lambda: None)
        return result

    def _wrap(self, result, operands):
        if type(result) in (list, tuple):
            return type(result)(self._wrap(each, operands) for each in result)
        if not isinstance(result, np.ndarray | np.generic):
            return result
        values = np.asarray(result)
        views = (each for each in _arrays_in(operands) if np.may_share_memory(each._values, values))
        block = next((each._block for each in views), None) or self._gpu.from_pool(values.nbytes)
        return DeviceArray(self._gpu, self._gpu.adopt(values), block)


def _arrays_in(value):
    if isinstance(value, DeviceArray):
        yield value
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _arrays_in(each)


def _unwrap(value):
    if isinstance(value, np.ndarray):
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    if isinstance(value, list | tuple):
        return type(value)(map(_unwrap, value))
    return value._values if isinstance(value, DeviceArray) else value
