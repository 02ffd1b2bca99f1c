"""Placeholders, by which workers share a shot. They are locks, so a killed worker leaves none."""

from pathlib import Path
from typing import IO, Any

from ..locks import locked


class Claims:
    def __init__(self, folder: Path, settings: Any) -> None:
        self.are_used = bool(settings.use_placeholder and not settings.use_overwrite)
        self._folder = folder / ".claims"
        self._held: IO[bytes] | None = None

    def take(self, name: str) -> bool:
        """Release the last claim and take this one. Return False if another worker holds it."""
        self.release()
        if not self.are_used:
            return True
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._held = locked(self._folder / name)
        except OSError:  # Without locks a frame may be made twice, which does no harm.
            return True
        return self._held is not None

    def release(self) -> None:
        if self._held:
            self._held.close()
        self._held = None
