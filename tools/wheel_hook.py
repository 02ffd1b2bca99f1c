"""The build step that `pip install` runs: compile the kernels and fill in the weights."""

import os
import runpy
import shutil
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class WheelHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        kernels, weights = (
            runpy.run_path(f"{self.root}/tools/{name}.py") for name in ("kernels", "weights")
        )
        platform = os.environ.get("QUELL_WHEEL_PLATFORM") or kernels["this_platform"]()
        weights["fill_weights"]()
        self._staging = Path(tempfile.mkdtemp())
        if version == "editable":
            kernels["build_kernels"](platform)
            return
        kernels["build_kernels"](platform, self._staging)
        build_data["force_include"][str(self._staging)] = "denoise_core/backends/cpu/lib"
        build_data["force_include"][str(weights["FOLDER"])] = "denoise_core/weights"
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{kernels['PLATFORMS'][platform].wheel_tag}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        shutil.rmtree(self._staging)
