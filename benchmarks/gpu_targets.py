"""Check the speed targets of Quell's NVIDIA back ends: `python -m benchmarks.gpu_targets`.

It times a 1080p frame against Open Image Denoise's CUDA device, and exits with 1 if a target is
missed.
"""

import argparse
import sys

from denoise_core.diagnostics.race import race

FULL_HD, REPEATS = (1080, 1920), 50
# Target speed-ups over OIDN. `network` is timed on the device, and `arrays` from host to host.
TARGETS = {"cudnn": {"network": 1.0, "arrays": 1.5}, "cuda": {"network": 2.0, "arrays": 1.5}}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", action="append", choices=TARGETS)
    parser.add_argument("--device", type=int, default=0)
    arguments = parser.parse_args()
    backends, missed = arguments.backend or list(TARGETS), False
    for quality in ("fast", "balanced", "high"):
        settings = {"quality": quality, "prefilter": "none", "device": arguments.device}
        for result in race(backends, settings, FULL_HD, REPEATS)[: len(backends)]:
            if not result.speedup:
                sys.exit("Open Image Denoise does not run on this GPU. Install the oidn extra.")
            for job, target in TARGETS[result.name].items():
                ratio = result.speedup[job]
                missed |= ratio < target
                outcome = "missed" if ratio < target else "met"
                print(f"{result.name} {quality} {job}: {ratio:.2f}x, target {target}x, {outcome}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
