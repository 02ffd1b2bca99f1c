import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from denoise_core import QuellError, denoise
from denoise_core.network.catalogue import FOLDER
from denoise_core.network.tza import parse_tza

OFFICIAL = (FOLDER / "rt_hdr_small.tza").read_bytes()


def write_tza(tensors):
    data, table = b"", struct.pack("<I", len(tensors))
    for name, tensor in tensors.items():
        kind = {2: b"h", 4: b"f"}[tensor.itemsize]
        table += struct.pack("<H", len(name.encode())) + name.encode()
        table += struct.pack(f"<B{tensor.ndim}I", tensor.ndim, *tensor.shape)
        table += {1: b"x", 4: b"oihw"}[tensor.ndim] + kind + struct.pack("<Q", 12 + len(data))
        data += tensor.tobytes()
    return struct.pack("<HBBQ", 0x41D7, 2, 0, 12 + len(data)) + data + table


tensor_sets = st.dictionaries(
    st.text(max_size=8),
    arrays(
        st.sampled_from([np.float16, np.float32]),
        st.sampled_from([1, 4]).flatmap(lambda n: array_shapes(min_dims=n, max_dims=n, max_side=3)),
        elements=st.floats(-8, 8, width=16),
    ),
    max_size=3,
)


@given(tensor_sets)
def test_it_reads_back_what_was_written(tensors):
    read = parse_tza(write_tza(tensors))
    assert list(read) == list(tensors)
    assert all(np.array_equal(read[name], tensors[name]) for name in tensors)


@given(tensor_sets, st.data())
def test_any_truncation_is_refused(tensors, data):
    whole = write_tza(tensors)
    with pytest.raises(QuellError):
        parse_tza(whole[: data.draw(st.integers(0, len(whole) - 1))])


@given(tensor_sets, st.data())
def test_a_damaged_byte_gives_our_error_or_finite_tensors(tensors, data):
    damaged = bytearray(write_tza(tensors))
    damaged[data.draw(st.integers(0, len(damaged) - 1))] = data.draw(st.integers(0, 255))
    try:
        read = parse_tza(bytes(damaged))
    except QuellError:
        return
    assert all(np.isfinite(tensor).all() for tensor in read.values())


def changed(**replacements):
    tensors = parse_tza(OFFICIAL) | {k.replace("__", "."): v for k, v in replacements.items()}
    return write_tza({name: tensor for name, tensor in tensors.items() if tensor is not None})


BAD_FILES = {
    "not a TZA file": b"\x89PNG\r\n\x1a\n",
    "truncated": OFFICIAL[:-1],
    "version 3": OFFICIAL[:2] + b"\x03" + OFFICIAL[3:],
    "claims 4294967295 tensors": struct.pack("<HBBQi", 0x41D7, 2, 0, 12, -1),
    "lacks the layer dec_conv3a": changed(dec_conv3a__bias=None),
    "enc_conv2 does not fit": changed(enc_conv2__weight=np.ones((32, 7, 3, 3), np.float16)),
    "not a 3x3": changed(enc_conv2__weight=np.ones((32, 32, 1, 1), np.float16)),
    "NaN": changed(enc_conv2__bias=np.full(32, np.nan, np.float32)),
    "take colour and albedo, but": (FOLDER / "rt_hdr_alb_small.tza").read_bytes(),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_named_with_the_cause(cause, tmp_path):
    path = tmp_path / "mine.tza"
    path.write_bytes(BAD_FILES[cause])
    with pytest.raises(QuellError, match=rf"mine\.tza.*{cause}"):
        denoise(np.ones((4, 4, 3)), weights=path)


@pytest.mark.parametrize("name", ["missing.tza", "."])
def test_a_path_that_is_no_file(name, tmp_path):
    with pytest.raises(QuellError, match="Cannot use the weights"):
        denoise(np.ones((4, 4, 3)), weights=tmp_path / name)


def test_own_weights_replace_the_colour_network(tmp_path):
    path = tmp_path / "mine.tza"
    path.write_bytes(changed())
    color = np.random.default_rng(0).random((9, 9, 3))
    assert np.array_equal(denoise(color, weights=path), denoise(color, quality="fast"))
