"""A disk cache of compiled kernels, timings and self-test results, shared by all processes."""

import hashlib
import json
import os
import shutil
import uuid
from pathlib import Path
from typing import Any

_unwritten: dict[Path, bytes] = {}


def folder() -> Path:
    if chosen := os.environ.get("QUELL_CACHE"):
        return Path(chosen)
    from platformdirs import user_cache_path

    return user_cache_path("quell", appauthor=False, opinion=False)


def writable_folder(kind: str) -> Path | None:
    """Return a cache folder for a library's own files, or None if it cannot be written to."""
    try:
        (path := folder() / kind).mkdir(parents=True, exist_ok=True)
        (trial := path / uuid.uuid4().hex).touch()
        trial.unlink()
    except OSError:
        return None
    return path.absolute()


def recall_bytes(kind: str, key: object) -> bytes | None:
    """Return the bytes cached under the key's `repr`, or None if they are missing or damaged."""
    path = _path(kind, key)
    if path in _unwritten:
        return _unwritten[path]
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    digest, _, content = stored.partition(b"\n")
    return content if digest.decode(errors="replace") == _digest(content) else None


def remember_bytes(kind: str, key: object, content: bytes) -> None:
    """Cache the bytes under a key. Other processes may safely use the cache meanwhile.

    If the cache cannot be written to, the bytes are kept in memory until this process ends.
    """
    path = _path(kind, key)
    try:
        write_whole(path, _digest(content).encode() + b"\n" + content)
        _unwritten.pop(path, None)
    except OSError:
        _unwritten[path] = content


def write_whole(path: Path, content: bytes) -> None:
    """Write a file of the cache, so that no other process ever sees only a part of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    (draft := path.with_name(uuid.uuid4().hex)).write_bytes(content)
    draft.replace(path)


def recall(kind: str, key: object) -> Any:
    """Return the value that `remember` cached as JSON, or None if there is none."""
    return json.loads(recall_bytes(kind, key) or "null")


def remember(kind: str, key: object, value: Any) -> None:
    remember_bytes(kind, key, json.dumps(value).encode())


def forget(kind: str) -> None:
    """Delete all cache entries of one kind."""
    shutil.rmtree(folder() / kind, ignore_errors=True)
    for path in [path for path in _unwritten if path.parent == folder() / kind]:
        del _unwritten[path]


def _path(kind: str, key: object) -> Path:
    return folder() / kind / _digest(ascii(key).encode())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
