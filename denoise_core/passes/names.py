"""What the name of a pass says about it."""

import re
from collections.abc import Collection, Mapping
from functools import lru_cache
from itertools import count

Copies = Mapping[str, str]
"""The name of the noisy copy that the add-on made of each denoised pass, by that pass's name."""

_LOBES = {"diffuse": "diff", "glossy": "gloss", "transmission": "trans", "volume": "volume"}
_STEPS = {"direct": "dir", "indirect": "ind", "color": "col"}

# Blender 4's short names, and what other renderers call the same things.
_ALIASES = {
    **{
        short_lobe + short_step: lobe + step
        for lobe, short_lobe in _LOBES.items()
        for step, short_step in _STEPS.items()
    },
    "emit": "emission",
    "env": "environment",
    "ao": "ambientocclusion",
    "speculardirect": "glossydirect",
    "specularindirect": "glossyindirect",
    "specular": "glossy",
}

_LOBE = re.compile("|".join([*_LOBES, "coat", "sheen", "sss"]))
_LIGHT = re.compile(f"({_LOBE.pattern})(direct|indirect)|emission|environment")
_COLOR = re.compile(f"({'|'.join(_LOBES)})color")
_SHADE = re.compile("ambientocclusion|shadowcatcher")
_GROUP = re.compile("(?:combined|rgba|c)_(.+)", re.IGNORECASE)
_DATA = re.compile(
    r"depth|z|position|p|normal|n|vector|motion|uv|index(ob|ma)|(object|material)index|id"
    r"|(viewlayer)?crypto.*|denoising.*|.*samplecount"
)
# These hold neither light nor data, and are so well known that `all` skips them without a warning.
_OTHER = re.compile(
    r"mist|alpha|a|image|.*albedo.*|.*normal.*|.*diffusefilter|n(noice|denoise|n|s|g)|hitn"
)
_ONE_SURFACE = re.compile(
    r"(denoising)?z?depth|z|(world)?position|p(ref|world|z)?|index(ob|ma)"
    r"|(object|material|render|mtl|instance|prim)?(index|id)"
)
_MOTION = re.compile(r"vector|(denoising)?(backward|forward)?motion(vectors?)?|velocity|forward")
_DENOISING_DATA = re.compile("denoising((specular)?albedo|normal|depth|roughness|backwardmotion)")
_RANKS = re.compile(r"(.*crypto.*)\d\d")
# The longest pass name that Blender takes, in bytes.
_LONGEST_NAME = 63

CYCLES_COPIES: Copies = {"Combined": "Noisy Image", "Shadow Catcher": "Noisy Shadow Catcher"}
"""Where Cycles keeps the noisy pixels of the passes that it denoises. Quell does the same."""


@lru_cache(maxsize=4096)
def canonical(name: str) -> str:
    """Normalise a pass's name across letter case, separators, Blender versions and renderers."""
    plain = re.sub(r"[ _.-]", "", name.casefold()).replace("colour", "color")
    return _ALIASES.get(plain, plain)


def is_group(name: str) -> bool:
    return bool(_GROUP.fullmatch(name))


def is_lobe(name: str) -> bool:
    return bool(_LOBE.fullmatch(canonical(name)))


def is_light_pass(name: str) -> bool:
    return bool(_LIGHT.fullmatch(canonical(name)))


def is_light_source(name: str) -> bool:
    return canonical(name) in ("emission", "environment")


def is_sky(name: str) -> bool:
    return canonical(name) == "environment"


def is_color_pass(name: str) -> bool:
    return bool(_COLOR.fullmatch(canonical(name)))


def is_shade(name: str) -> bool:
    return bool(_SHADE.fullmatch(canonical(name)))


def is_sample_count(name: str) -> bool:
    return canonical(name) == "debugsamplecount"


def is_whole_picture(name: str) -> bool:
    """Whether the name is one of Blender's for the combined picture."""
    return canonical(name) in ("combined", "image", "noisyimage")


def direct_light(names: Collection[str]) -> list[str]:
    """Find the Diffuse Direct and Diffuse Color passes. Return neither if one is missing."""
    found = {canonical(name): name for name in sorted(names)}
    factors = "diffusedirect", "diffusecolor"
    return [found[each] for each in factors] if found.keys() >= {*factors} else []


def has_noise(name: str) -> bool:
    """Whether the pass holds light or shade, and so a path tracer's noise."""
    return is_group(name) or is_light_pass(name) or is_shade(name) or is_copy(name, {})


def holds_no_light(name: str) -> bool:
    """Whether the pass holds something other than light, such as depth or a mask."""
    plain = canonical(name)
    kinds = _DATA, _ONE_SURFACE, _MOTION, _COLOR, re.compile("mist|alpha")
    return any(each.fullmatch(plain) for each in kinds)


def must_stay_exact(name: str) -> bool:
    """Whether the pass holds data that denoising would falsify, such as depth or IDs."""
    return bool(_DATA.fullmatch(canonical(name)))


def may_stay_noisy(name: str) -> bool:
    """Whether the pass is known to hold no light, so that leaving it noisy needs no warning."""
    kinds = _DATA, _OTHER, _COLOR, _ONE_SURFACE, _MOTION, _RANKS
    return any(each.fullmatch(canonical(name)) for each in kinds)


def is_of_one_surface(name: str) -> bool:
    """Whether the pass is like depth or an ID, where a mean of two surfaces fits neither."""
    return bool(_ONE_SURFACE.fullmatch(canonical(name.rpartition(".")[2])))


def is_motion(name: str) -> bool:
    """Whether the pass holds motion, which belongs to one surface and is measured in pixels."""
    return bool(_MOTION.fullmatch(canonical(name.rpartition(".")[2])))


def cryptomatte_ranks(name: str, names: Collection[str]) -> tuple[str, ...]:
    """Return all passes of the Cryptomatte that this pass belongs to, in order, or else none."""
    if not (own := _RANKS.fullmatch(canonical(name))):
        return ()
    found = (each for each in names if re.fullmatch(re.escape(own[1]) + r"\d\d", canonical(each)))
    return tuple(sorted(found, key=canonical))


def color_of(name: str, names: Collection[str], copies: Copies) -> str | None:
    """Find the Color pass that a light pass is multiplied by.

    For the noisy copy of a light pass, that is the Color pass's noisy copy, if there is one.
    """
    original = next((each for each, copy in copies.items() if copy == name), name)
    if not (match := _LIGHT.fullmatch(canonical(original))):
        return None
    color = next((each for each in names if canonical(each) == f"{match[1]}color"), None)
    return copies.get(color, color) if color and original != name else color


def copy_name(name: str, taken: Collection[str], longest: int = _LONGEST_NAME) -> str:
    """Choose an unused name for a pass's noisy copy.

    If it needs a number, that goes near the front, since a long name is cut short.
    """
    leads = ("Noisy" if number == 1 else f"Noisy {number}" for number in count(1))
    cut = (f"{lead} {name}".encode()[:longest].decode(errors="ignore") for lead in leads)
    return next(each for each in cut if each not in (*taken, *CYCLES_COPIES.values()))


def is_denoising_data(name: str) -> bool:
    return bool(_DENOISING_DATA.fullmatch(canonical(name)))


def is_copy(name: str, copies: Copies) -> bool:
    """Whether the pass is a noisy copy made by Cycles or Quell, and not just named like one."""
    return name in copies.values() or canonical(name) in map(canonical, CYCLES_COPIES.values())


def matching(word: str, names: Collection[str]) -> list[str]:
    """Find the passes that a word names: exactly, or in another spelling, or as a light group."""
    if word in names:
        return [word]
    return [name for name in names if canonical(name) == canonical(word)] or [
        name
        for name in names
        if (group := _GROUP.fullmatch(name)) and canonical(group[1]) == canonical(word)
    ]
