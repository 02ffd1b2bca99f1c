"""Device arrays that are as strict as CuPy's: they neither mix with NumPy's nor turn into them."""

from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np

if REAL_CUPY := find_spec("cupy"):
    import cupy as REAL_CUPY  # noqa: N812


class DeviceArray(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, gpu, values):
        self._gpu, self._values = gpu, values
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
        assert not REAL_CUPY or hasattr(REAL_CUPY, function.__name__), "CuPy lacks this"
        return self._compute(function, *arguments, **keywords)

    def __getattr__(self, name):
        if name.startswith("_") or (REAL_CUPY and not hasattr(REAL_CUPY.ndarray, name)):
            raise AttributeError(name)
        found = getattr(self._values, name)
        if callable(found):
            return lambda *arguments, **keywords: self._compute(found, *arguments, **keywords)
        return self._wrap(found)

    def __getitem__(self, index):
        parts = index if isinstance(index, tuple) else (index,)
        if any(isinstance(part, DeviceArray | np.ndarray | list) for part in parts):
            self._gpu.get_current_stream().synchronize()
        return self._wrap(self._values[_unwrap(index, host_allowed=True)])

    def __setitem__(self, index, value):
        self._compute(lambda v: self._values.__setitem__(_unwrap(index, True), v), value)

    def __len__(self):
        return len(self._values)

    def __bool__(self):
        return bool(self.get())

    def __float__(self):
        return float(self.get())

    def __int__(self):
        return int(self.get())

    def _compute(self, function, *arguments, **keywords):
        self._gpu.get_current_stream().synchronize()
        with np.errstate(all="ignore"):
            keywords = {name: _unwrap(value) for name, value in keywords.items()}
            return self._wrap(function(*_unwrap(arguments), **keywords))

    def _wrap(self, result):
        if isinstance(result, np.ndarray | np.generic):
            return DeviceArray(self._gpu, self._gpu.adopt(np.asarray(result)))
        return type(result)(map(self._wrap, result)) if type(result) in (list, tuple) else result


def _unwrap(value, host_allowed=False):
    if isinstance(value, np.ndarray) and not host_allowed:
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    if isinstance(value, list | tuple):
        return type(value)(_unwrap(each, host_allowed) for each in value)
    return value._values if isinstance(value, DeviceArray) else value
