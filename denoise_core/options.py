"""Every option, declared once. Flags, Blender properties and the reference page follow from it."""

import math
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal

from .cores import usable_cores
from .errors import OptionError

Group = Literal["picture", "shot", "machine", "files", "roles"]
"""The section that an option belongs to. `batch/arguments.py` declares "files" and "roles"."""
Kind = Literal["choice", "switch", "integer", "number", "path", "names", "text"]


@dataclass(frozen=True)
class Option:
    """What an option means and which values it takes. A default of None stands for unset."""

    group: Group
    kind: Kind
    default: Any
    help: str
    choices: Mapping[str, str] = field(default_factory=dict)
    minimum: float = -math.inf
    maximum: float = math.inf
    placeholder: str = ""
    read: Callable[[Any], Any] = os.fspath
    """Converts the value of a text option, which may also be given as an object such as a path."""
    name: str = ""

    @property
    def variable(self) -> str:
        """The environment variable that sets a machine option."""
        return f"QUELL_{self.name.upper()}"

    @property
    def expects(self) -> str:
        """The values that the option takes, in words for help and error messages."""
        span = f"from {self.minimum:g} " + (
            f"to {self.maximum:g}" if self.maximum < math.inf else "up"
        )
        return {
            "choice": "one of " + ", ".join(self.choices),
            "switch": "true or false",
            "integer": f"a whole number {span}",
            "number": f"a number {span}",
            "path": "the path of a file",
            "names": ", ".join(self.choices) + " or a list of names",
            "text": "text",
        }[self.kind]

    def parse(self, value: Any) -> Any:
        """Check a value, given as text or as an object, and return it in its canonical form."""
        if value is None:
            return self.default
        try:
            return self._convert(value)
        except (KeyError, TypeError, ValueError, OverflowError):
            raise OptionError(f"{self.name} must be {self.expects}, not {value!r}.") from None

    def _convert(self, value: Any) -> Any:
        word = str(value).strip().lower()
        match self.kind:
            case "choice" if word in self.choices:
                return word
            case "switch":
                return {"true": True, "1": True, "false": False, "0": False}[word]
            case "integer" | "number":
                number = float(word)
                if math.isfinite(number) and self.minimum <= number <= self.maximum:
                    if self.kind == "number":
                        return number
                    if number.is_integer():
                        return int(number)
            case "path":
                return Path(value)
            case "text":
                return self.read(value)
            case "names":
                if names := tuple(dict.fromkeys(split_names(value))):
                    alone = names[0].lower()
                    return alone if len(names) == 1 and alone in self.choices else names
        raise ValueError(value)


def split_names(names: str | Iterable[str]) -> tuple[str, ...]:
    each = names.split(",") if isinstance(names, str) else names
    return tuple(filter(None, map(str.strip, each)))


def declare(group: Group, kind: Kind, default: Any, help: str, **more: Any) -> Any:
    return field(default=default, metadata={"option": Option(group, kind, default, help, **more)})


def declared_in(holder: Any) -> dict[str, Option]:
    """Return the options that `declare` has made among a dataclass's fields, by name."""
    found = {each.name: each.metadata.get("option") for each in fields(holder)}
    return {name: replace(option, name=name) for name, option in found.items() if option}


def refuse_unknown(given: Iterable[str], known: Collection[str]) -> None:
    for name in set(given).difference(known):
        raise OptionError(f"There is no option {name!r}. There are: {', '.join(known)}.")


def _choice(group: Group, help: str, **choices: str) -> Any:
    return declare(group, "choice", next(iter(choices)), help, choices=choices)


@dataclass(frozen=True)
class Options:
    """A checked value for every option. `Options.of` also consults the environment."""

    quality: str = _choice(
        "picture",
        "A larger network keeps finer detail. High takes about six times as long as Fast",
        high="The largest network, as in Blender",
        balanced="The standard network, as in Blender",
        fast="The smallest network, as in Blender",
        best="High, averaged over mirrored runs: a little cleaner, and several times as slow",
    )
    prefilter: str = _choice(
        "picture",
        "Cleaning the albedo and normal passes first keeps their noise out of blur and hair, "
        "and takes two more runs",
        accurate="Denoise the guides first",
        fast="Let the network deal with noisy guides",
        none="Trust that the guides are clean",
    )
    hdr: bool | None = declare(
        "picture", "switch", None, "Keep values above 1. Unset: true, except for files of integers"
    )
    srgb: bool | None = declare(
        "picture", "switch", None, "The colour is sRGB-encoded, not linear. Unset: from the file"
    )
    input_scale: float | None = declare(
        "picture",
        "number",
        None,
        "Exposure at which the network sees the colour. Unset: automatic",
        minimum=1e-30,
        maximum=1e30,
    )
    lightmap: str = _choice(
        "picture",
        "Use the weights trained for baked light",
        none="A camera's picture",
        hdr="A lightmap",
        directional="A directional lightmap, with values from -1 to 1",
    )
    weights: Path | None = declare(
        "picture", "path", None, "A .tza file that replaces the colour network"
    )
    strength: float = declare(
        "picture",
        "number",
        1.0,
        "Below 1, mix the noisy picture back in: more texture, but also its fireflies",
        minimum=0,
        maximum=1,
    )
    grain: float = declare(
        "picture",
        "number",
        0.0,
        "Put back this much of the render's fine grain, without its fireflies. "
        "It looks less smooth, and flickers more",
        minimum=0,
        maximum=1,
    )
    noise: str = _choice(
        "picture",
        "Whether neighbouring pixels share their noise",
        independent="Each pixel has its own, as from Cycles",
        shared="They do, after splatting or resizing. It takes twice as long, and costs detail",
    )
    negative: str = _choice(
        "picture",
        "Keeping negative values saves colour outside the gamut, for one more run if there are any",
        keep="Denoise them too, in one more run if there are any",
        clip="Make them 0",
    )
    wrap: str = _choice(
        "picture",
        "Edges at which the picture continues on its other side. It hides their seam, "
        "for a little more time",
        none="No edge",
        x="Left and right, as in a panorama",
        xy="All four, as in a tiling texture",
    )
    alpha: str = _choice(
        "picture",
        "Denoising alpha cleans hair, blur and shadows on transparent film, for one more run",
        denoise="Denoise it too, where it is noisy",
        keep="Leave it as rendered",
    )
    mattes: str = _choice(
        "picture",
        "Denoising Cryptomatte keeps noise out of grades through it, for a few more runs",
        keep="Leave it as rendered",
        denoise="Denoise its coverage too",
    )
    subpixels: int = declare(
        "picture",
        "integer",
        1,
        "The render was made at this many times the size: denoise it, then filter it down",
        minimum=1,
        maximum=4,
    )
    filter_width: float = declare(
        "picture",
        "number",
        1.5,
        "With subpixels: the width of the render's pixel filter, as Cycles' Blackman-Harris. "
        "The output is as soft in its own pixels",
        minimum=0.01,
        maximum=10,
    )
    passes: str | tuple[str, ...] = declare(
        "shot",
        "names",
        "beauty",
        "Which passes come out clean. They still add up, and each takes one more run",
        choices={
            "beauty": "The finished picture: Combined, and the shadow catcher's pass",
            "all": "Every pass that holds light",
        },
    )
    temporal: int = declare(
        "shot",
        "integer",
        0,
        "Frames on each side that calm an animation's flicker; 2 suits most shots. "
        "Each adds time and memory",
        minimum=0,
        maximum=4,
    )
    backend: str = _choice(
        "machine",
        "What runs the network",
        auto="The fastest that works here",
        reference="Plain NumPy: slow, for checking the others",
        cpu="Quell's kernel on the processor",
        cpu16="The same in 16-bit integers, which x86 processors multiply faster",
        cudnn="cuDNN on an NVIDIA GPU",
        cuda="Quell's kernels on an NVIDIA GPU",
        oidn="Open Image Denoise, as Blender ships it, on a GPU of any maker or the processor",
    )
    device: int | None = declare(
        "machine",
        "integer",
        None,
        "Which GPU to use, by its number in the list of quell doctor. "
        "Unset: the first that a back end supports",
        minimum=0,
    )
    threads: int | None = declare(
        "machine",
        "integer",
        None,
        "Processor threads. Unset: the cores that this process may use",
        minimum=1,
        maximum=4096,
    )
    max_memory: float | None = declare(
        "machine",
        "number",
        None,
        "Working memory in MB, besides the inputs, the prefiltered guides and the result. "
        "Unset: chosen from what is free",
        minimum=1,
    )
    instruction_set: str = _choice(
        "machine",
        "Which build of the processor kernel to use",
        auto="The fastest that this processor runs",
        avx512="x86-64 with AVX-512",
        avxvnni="x86-64 with AVX2 and AVX-VNNI",
        avx2="x86-64 with AVX2 and FMA",
        neon="64-bit Arm",
        portable="Any processor",
    )

    def __post_init__(self) -> None:
        for name, option in OPTIONS.items():
            object.__setattr__(self, name, option.parse(getattr(self, name)))
        if self.hdr and self.srgb:
            raise OptionError("An sRGB-encoded picture cannot be HDR. Turn hdr or srgb off.")

    @classmethod
    def of(cls, **given: Any) -> "Options":
        """Make options from keywords. Missing machine options are read from the environment."""
        refuse_unknown(given, OPTIONS)
        for name, option in OPTIONS.items():
            text = os.environ.get(option.variable) if option.group == "machine" else None
            if text and given.get(name) is None:
                try:
                    given[name] = option.parse(text)
                except OptionError as error:
                    raise OptionError(f"{option.variable}: {error}") from None
        return cls(**given)

    @property
    def thread_count(self) -> int:
        return self.threads or usable_cores()

    def in_group(self, group: Group) -> dict[str, Any]:
        return {name: getattr(self, name) for name in OPTIONS if OPTIONS[name].group == group}


OPTIONS = declared_in(Options)
