"""What can be found out about this machine's GPUs quickly, without starting a driver."""

import os
import platform
import sys
from contextlib import suppress
from pathlib import Path

# PCI vendors: NVIDIA, AMD and Intel.
_MAKERS = ("0x10de", "0x1002", "0x8086")
_SELECTORS = (
    *("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"),
    *("ONEAPI_DEVICE_SELECTOR", "ZE_AFFINITY_MASK", "OIDN_DEVICE_"),
)


def gpu_drivers() -> list[str]:
    """Return a string for each GPU or driver that could denoise. An empty list means no GPU.

    Where it can, a string includes a version or a date, so that it changes with the driver.
    """
    match platform.system():
        case "Darwin":
            return [f"Metal {platform.release()}"] if platform.machine() == "arm64" else []
        case "Windows":
            folder = Path(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32")
            names = ("nvcuda.dll", "amdhip64*.dll", "ze_loader.dll")
            files = sorted(file for name in names for file in folder.glob(name))
            return [f"{file.name} {file.stat().st_mtime_ns}" for file in files]
    return _linux_drivers(Path("/"))


def _linux_drivers(root: Path) -> list[str]:
    # dxg is the GPU of the Windows Subsystem for Linux.
    found = [node.name for name in ("nvidia[0-9]*", "dxg") for node in root.glob(f"dev/{name}")]
    for node in root.glob("dev/dri/renderD*"):
        card = root / "sys/class/drm" / node.name / "device"
        with suppress(OSError):
            maker, model = ((card / name).read_text().strip() for name in ("vendor", "device"))
            if maker in _MAKERS:
                found.append(f"{maker} {model} {platform.release()}")
    return sorted(found)


def signature() -> tuple[object, ...]:
    """Return what distinguishes the machines and installations that may share one cache."""
    selectors = sorted(item for item in os.environ.items() if item[0].startswith(_SELECTORS))
    return gpu_drivers(), selectors, os.cpu_count(), sys.prefix
