"""`blender -c quell …`: the command line, with Blender's Python and OpenImageIO."""

import os
import signal
from contextlib import suppress
from typing import Any

import bpy

from ..denoise_core.errors import OptionError
from ..denoise_core.options import OPTIONS
from .settings.options import options_for

_registered: list[Any] = []


def run(argv: list[str]) -> int:
    from ..denoise_core.cli import main
    from .movie import encode

    # The command itself reports an invalid environment variable.
    with suppress(OptionError):
        for name, value in options_for().in_group("machine").items():
            if value != OPTIONS[name].default:
                os.environ[OPTIONS[name].variable] = str(value)
    # Blender's own handler for Ctrl-C only sets a flag for its renders, so use Python's.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    return main(argv, encode)


def register() -> None:
    _registered.append(bpy.utils.register_cli_command("quell", run))  # type: ignore[func-returns-value]


def unregister() -> None:
    bpy.utils.unregister_cli_command(_registered.pop())
