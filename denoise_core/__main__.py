"""`python -m denoise_core` is `quell`."""

from .cli import main

if __name__ == "__main__":
    raise SystemExit(main())
