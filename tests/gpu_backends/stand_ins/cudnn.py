"""The real cuDNN library without a GPU.

Every descriptor goes to the library, which is given a card's properties in place of a handle, and
so checks the graphs, proposes engines and builds plans. Only running a plan is ours: NumPy
evaluates the descriptors as they were handed over, read with the names in cuDNN's own header.
"""

# ruff: noqa: N802 (cuDNN's names)

import ctypes
import json
import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from gpu_backends.stand_ins.cupy import Launched

# Architecture: multiprocessors, kB of shared memory for a block, threads on a multiprocessor.
CARDS = {
    75: (68, 64, 1024),
    80: (108, 163, 2048),
    86: (82, 99, 1536),
    89: (128, 99, 1536),
    90: (132, 227, 2048),
    100: (148, 227, 2048),
    120: (170, 99, 1536),
}
OLD_CARDS = {52: (22, 48, 2048), 61: (28, 48, 2048)}
"""Maxwell and Pascal, which have no tensor cores."""


@cache
def header():
    """The enumerators of cudnn_graph.h, without `CUDNN_`."""
    (wheel,) = find_spec("nvidia.cudnn").submodule_search_locations
    text = Path(wheel, "include", "cudnn_graph.h").read_text()
    found = re.findall(r"CUDNN_(\w+)(?: CUDNN_DEPRECATED_ENUM)? += (\d+)", text)
    return {name: int(number) for name, number in found}


class Deviceless:
    def __init__(self, library, architecture, gpu):
        self._library, self._gpu = library, gpu
        self.names = header()
        self._attributes = {n: name[5:] for name, n in self.names.items() if name[:5] == "ATTR_"}
        self._described = {}
        self.stream = 0
        self._card = ctypes.c_void_p()
        self.cudnnBackendCreateDescriptor(
            self.names["BACKEND_DEVICEPROP_DESCRIPTOR"], ctypes.byref(self._card)
        )
        text = json.dumps(_properties(architecture)).encode()
        assert not self._set(self._card, "DEVICEPROP_JSON_REPRESENTATION", "CHAR", len(text), text)
        assert not library.cudnnBackendFinalize(self._card)

    def __getattr__(self, name):
        return getattr(self._library, name)

    def cudnnCreate(self, handle):
        handle._obj.value = 0xC0DE
        return 0

    def cudnnSetStream(self, handle, stream):
        self.stream = stream.value or 0
        return 0

    def cudnnBackendCreateDescriptor(self, kind, pointer):
        status = self._library.cudnnBackendCreateDescriptor(kind, pointer)
        self._described[pointer._obj.value] = {}
        return status

    def cudnnBackendSetAttribute(self, pointer, attribute, kind, count, array):
        name, values = self._attributes[attribute], list(array)
        if kind == self.names["TYPE_BACKEND_DESCRIPTOR"]:
            values = [self._described[value] for value in values]
        self._described[pointer.value][name] = values
        if name in ("ENGINEHEUR_MODE", "EXECUTION_PLAN_HANDLE"):
            card = name.rpartition("_")[0] + "_DEVICEPROP"
            assert not self._set(pointer, card, "BACKEND_DESCRIPTOR", 1, ctypes.byref(self._card))
        if kind == self.names["TYPE_HANDLE"]:
            assert values == [0xC0DE]
            assert not self._gpu or self.stream in self._gpu.streams, "its stream is destroyed"
            return 0
        return self._library.cudnnBackendSetAttribute(pointer, attribute, kind, count, array)

    def cudnnBackendGetAttribute(self, pointer, attribute, kind, most, count, array):
        if self._attributes[attribute] == "ENGINEHEUR_RESULTS":
            for configuration in array:
                self._described[configuration] = self._described[pointer.value]
        return self._library.cudnnBackendGetAttribute(pointer, attribute, kind, most, count, array)

    def cudnnBackendExecute(self, handle, plan, pointers):
        (configuration,) = self._described[plan.value]["EXECUTION_PLAN_ENGINE_CONFIG"]
        (graph,) = configuration["ENGINEHEUR_OPERATION_GRAPH"]
        pack = self._described[pointers.value]
        ids, addresses = pack["VARIANT_PACK_UNIQUE_IDS"], pack["VARIANT_PACK_DATA_POINTERS"]
        evaluation = _Evaluation(self.names, self._gpu, dict(zip(ids, addresses, strict=True)))

        def run():
            self.last_written = evaluation.run(graph["OPERATIONGRAPH_OPS"])

        self._gpu.enqueue(self.stream, Launched(run))
        return 0

    def engine_of(self, plan):
        """The engine and its knobs, from the library's own account of a plan."""
        text = ctypes.create_string_buffer(1 << 20)
        numbers = self.names["ATTR_EXECUTION_PLAN_JSON_REPRESENTATION"], self.names["TYPE_CHAR"]
        size = ctypes.c_int64(len(text))
        self._library.cudnnBackendGetAttribute(plan, *numbers, size, ctypes.byref(size), text)
        return re.search(rb'"engineId":.*?"knobChoices":{.*?}', text.value, re.S)[0]

    def _set(self, pointer, attribute, kind, count, array):
        numbers = self.names[f"ATTR_{attribute}"], self.names[f"TYPE_{kind}"]
        return self._library.cudnnBackendSetAttribute(
            pointer, *numbers, ctypes.c_int64(count), array
        )


class _Evaluation:
    """The meaning of an operation graph, from cuDNN's manual. Axes are N, C, H, W."""

    def __init__(self, names, gpu, addresses):
        self._names, self._gpu, self._addresses = names, gpu, addresses
        self._virtual, self._stored = {}, {}

    @np.errstate(all="ignore")
    def run(self, operations):
        """Returns the target."""
        for operation in operations:
            first = next(iter(operation))
            kind = re.match(
                "OPERATION_(POINTWISE|CONVOLUTION_FORWARD|CONVOLUTION_BWD_DATA)_", first
            )
            given = {name.removeprefix(kind[0]).lower(): v[0] for name, v in operation.items()}
            getattr(self, f"_{kind[1].lower()}")(**given)
        assert self._stored.keys() == self._addresses.keys(), "a pointer for each real tensor"
        return self._target

    def _convolution_forward(self, x, w, y, conv_desc, alpha, beta):
        source, weights = self._read(x)[0], self._read(w)
        pads, windows = self._geometry(conv_desc, source.shape, weights.shape)
        padded = np.pad(source, pads)
        terms = (np.tensordot(weights[..., *tap], padded[at], 1) for tap, at in windows.items())
        self._write(y, alpha * sum(terms)[None], beta)

    def _convolution_bwd_data(self, dy, w, dx, conv_desc, alpha, beta):
        gradient, weights, shape = self._read(dy)[0], self._read(w), dx["TENSOR_DIMENSIONS"][1:]
        pads, windows = self._geometry(conv_desc, shape, weights.shape)
        padded = np.pad(np.zeros(shape, np.float32), pads)
        for tap, at in windows.items():
            padded[at] += np.tensordot(weights[..., *tap].T, gradient, 1)
        inner = [slice(pad, pad + size) for (pad, _), size in zip(pads, shape, strict=True)]
        self._write(dx, alpha * padded[None, *inner], beta)

    def _geometry(self, convolution, shape, filter_shape):
        """The padding of x, and the part of the padded x that each tap meets."""
        assert convolution["CONVOLUTION_CONV_MODE"] == [self._names["CROSS_CORRELATION"]]
        assert convolution["CONVOLUTION_DILATIONS"] == [1, 1]
        before, after = (convolution[f"CONVOLUTION_{side}_PADDINGS"] for side in ("PRE", "POST"))
        positions = np.array(shape[1:]) + before + after - filter_shape[2:] + 1
        strides = convolution["CONVOLUTION_FILTER_STRIDES"]
        windows = {
            tap: (slice(None), *map(slice, tap, positions + tap, strides))
            for tap in np.ndindex(filter_shape[2:])
        }
        return [(0, 0), *zip(before, after, strict=True)], windows

    def _pointwise(self, pw_descriptor, xdesc, ydesc, alpha1, alpha2, bdesc=None):
        (mode,), x = pw_descriptor["POINTWISE_MODE"], alpha1 * self._read(xdesc)
        if mode == self._names["POINTWISE_RELU_FWD"]:
            self._write(ydesc, np.maximum(x, 0))
        else:
            assert mode == self._names["POINTWISE_ADD"]
            self._write(ydesc, x + alpha2 * self._read(bdesc))

    def _read(self, tensor):
        if tensor["TENSOR_IS_VIRTUAL"][0]:
            return self._virtual[tensor["TENSOR_UNIQUE_ID"][0]]
        return self._memory(tensor).astype(np.float32)

    def _write(self, tensor, values, beta=0):
        assert beta == 0
        assert list(values.shape) == tensor["TENSOR_DIMENSIONS"]
        if tensor["TENSOR_IS_VIRTUAL"][0]:
            self._virtual[tensor["TENSOR_UNIQUE_ID"][0]] = values
            return
        target = self._target = self._memory(tensor)
        assert sum(np.may_share_memory(target, each) for each in self._stored.values()) == 1
        target[...] = values

    def _memory(self, tensor):
        assert tensor["TENSOR_DATA_TYPE"] == [self._names["DATA_HALF"]]
        (unique_id,), shape = tensor["TENSOR_UNIQUE_ID"], tensor["TENSOR_DIMENSIONS"]
        address, strides = self._addresses[unique_id], 2 * np.array(tensor["TENSOR_STRIDES"])
        assert address % tensor["TENSOR_BYTE_ALIGNMENT"][0] == 0
        memory = self._gpu.bytes_at(address, 2 + (np.array(shape) - 1) @ strides)
        self._stored[unique_id] = np.ndarray(shape, np.float16, memory, strides=strides)
        return self._stored[unique_id]


def _properties(architecture):
    multiprocessors, shared_kb, threads = (CARDS | OLD_CARDS)[architecture]
    return {
        "deviceVer": 10 * architecture,
        "deviceName": "Stand-in",
        "cudaDeviceId": 0,
        "pciDeviceId": 0,
        "driverVer": 13000,
        "isTccDriver": 0,
        "supportCoopLaunch": 1,
        "multiProcessorCount": multiprocessors,
        "smCountOrigin": 0,
        "warpSize": 32,
        "maxGridSize": [2**31 - 1, 65535, 65535],
        "maxBlockSize": [1024, 1024, 64],
        "maxThreadsPerBlock": 1024,
        "maxThreadsPerSM": threads,
        "maxCtasPerSM": threads // 64,
        "regsPerBlock": 65536,
        "maxRegistersPerSM": 65536,
        "maxSharedMemoryPerBlock": 48 << 10,
        "maxSharedMemoryPerBlockOptin": shared_kb << 10,
        "oversizedSharedMemoryPerBlock": 0,
        "reservedSharedMemoryPerBlock": 1024 * (architecture >= 80),
        "l2CacheSize": 40 << 20,
        "memoryBusWidth": 384,
        "totalGlobalMem": 16 << 30,
        "smClockRateKHz": 1_700_000,
        "memClockRateKHz": 2_600_000,
    }
