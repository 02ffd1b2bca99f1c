"""Which passes hold light, and which of them the `passes` option asks for."""

import re
from collections.abc import Collection
from dataclasses import astuple
from functools import lru_cache
from itertools import count

from ..errors import QuellError
from .frame import Copies, Frame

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
# Neither light nor data, and known well enough that `all` need not say that it leaves them out.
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
# In bytes, in Blender.
_LONGEST_NAME = 63

CYCLES_COPIES: Copies = {"Combined": "Noisy Image", "Shadow Catcher": "Noisy Shadow Catcher"}
"""Where Cycles keeps the noisy pixels of the passes that it denoises. Quell does the same."""


@lru_cache(maxsize=4096)
def meaning(name: str) -> str:
    """One spelling for a pass, whatever its letter case, separators or version of Blender."""
    plain = re.sub(r"[ _.-]", "", name.casefold()).replace("colour", "color")
    return _ALIASES.get(plain, plain)


def groups(frame: Frame) -> list[str]:
    return [name for name in _candidates(frame) if is_group(name)]


def is_group(name: str) -> bool:
    return bool(_GROUP.fullmatch(name))


def light_passes(frame: Frame) -> dict[str, str | None]:
    """The passes that rebuild the picture, each with the pass that colours it, if it has one."""
    names = {meaning(name): name for name in _candidates(frame)}
    lights = {
        name: names.get(f"{match[1]}color")
        for plain, name in names.items()
        if (match := _LIGHT.fullmatch(plain))
    }
    lobes = _lobes(frame)
    whole = [name for name in lobes if name not in split_lobes(frame)]
    if lobes and "background" in names:
        whole.append(names["background"])
    # A lobe holds its Direct or Indirect already.
    held = {meaning(name) + step for name in whole for step in ("direct", "indirect")}
    return {n: tint for n, tint in lights.items() if meaning(n) not in held} | dict.fromkeys(whole)


def split_lobes(frame: Frame) -> dict[str, list[str]]:
    """Those of Arnold's lobes that come with both their direct and their indirect light."""
    names = {meaning(name): name for name in _candidates(frame)}
    steps = {
        name: [meaning(name) + step for step in ("direct", "indirect")] for name in _lobes(frame)
    }
    return {
        lobe: [names[n] for n in both] for lobe, both in steps.items() if set(both) <= names.keys()
    }


def _lobes(frame: Frame) -> list[str]:
    """In Blender, these would be shader AOVs."""
    is_blender = meaning(frame.roles.color) in ("combined", "image", "noisyimage")
    return [] if is_blender else list(filter(is_lobe, _candidates(frame)))


def is_lobe(name: str) -> bool:
    return bool(_LOBE.fullmatch(meaning(name)))


def is_light(name: str) -> bool:
    return bool(_LIGHT.fullmatch(meaning(name)))


def is_light_source(name: str) -> bool:
    return meaning(name) in ("emission", "environment")


def is_sky(name: str) -> bool:
    return meaning(name) == "environment"


def is_color(name: str) -> bool:
    return bool(_COLOR.fullmatch(meaning(name)))


def is_shade(name: str) -> bool:
    return bool(_SHADE.fullmatch(meaning(name)))


def holds_data(name: str) -> bool:
    """Whether it holds anything but light, such as depth or a mask."""
    plain = meaning(name)
    kinds = _DATA, _ONE_SURFACE, _MOTION, _COLOR, re.compile("mist|alpha")
    return any(each.fullmatch(plain) for each in kinds)


def is_of_one_surface(name: str) -> bool:
    """Whether a mean of two surfaces' values would be true of neither."""
    return bool(_ONE_SURFACE.fullmatch(meaning(name.rpartition(".")[2])))


def is_motion(name: str) -> bool:
    """Likewise, and it is measured in pixels."""
    return bool(_MOTION.fullmatch(meaning(name.rpartition(".")[2])))


def cryptomatte_ranks(name: str, names: Collection[str]) -> tuple[str, ...]:
    """The passes of the matte that this one belongs to, in order; if it belongs to one."""
    if not (own := _RANKS.fullmatch(meaning(name))):
        return ()
    found = (each for each in names if re.fullmatch(re.escape(own[1]) + r"\d\d", meaning(each)))
    return tuple(sorted(found, key=meaning))


def color_of(name: str, names: Collection[str], copies: Copies) -> str | None:
    """The pass that a light pass is multiplied by. That of a noisy copy is its noisy copy."""
    original = next((each for each, copy in copies.items() if copy == name), name)
    if not (match := _LIGHT.fullmatch(meaning(original))):
        return None
    color = next((each for each in names if meaning(each) == f"{match[1]}color"), None)
    return copies.get(color, color) if color and original != name else color


def copy_name(name: str, taken: Collection[str], longest: int = _LONGEST_NAME) -> str:
    """For a new noisy copy. A number goes in front, since a long name is cut short."""
    leads = ("Noisy" if number == 1 else f"Noisy {number}" for number in count(1))
    cut = (f"{lead} {name}".encode()[:longest].decode(errors="ignore") for lead in leads)
    return next(each for each in cut if each not in (*taken, *CYCLES_COPIES.values()))


def is_denoising_data(name: str) -> bool:
    return bool(_DENOISING_DATA.fullmatch(meaning(name)))


def is_copy(name: str, copies: Copies) -> bool:
    """Whether Cycles or Quell made it. An artist's pass may have any other name."""
    return name in copies.values() or meaning(name) in map(meaning, CYCLES_COPIES.values())


def noisy_source(frame: Frame, name: str) -> str:
    """Where a pass's noisy pixels are: denoising in Blender moves them to another name."""
    if name == frame.roles.color:
        return frame.roles.noisy or name
    if meaning(name) == "shadowcatcher":
        return next(iter(matching(CYCLES_COPIES["Shadow Catcher"], frame.passes)), name)
    return frame.copies.get(name, name)


def select(frame: Frame, wanted: str | Collection[str]) -> list[str]:
    """The passes to denoise, starting with the colour. It reads no pixels."""
    # The caught shadows are part of the finished picture, and Cycles denoises them with it too.
    catchers = [name for name in _candidates(frame) if meaning(name) == "shadowcatcher"]
    chosen, wanted = [frame.roles.color, *catchers], frame.selection or wanted
    for word in [wanted] if isinstance(wanted, str) else wanted:
        chosen += _named(frame, word)
    lights = light_passes(frame)
    for color in filter(None, lights.values()):
        # A Color pass that no noisy pass depends on any more can be clean too.
        if all(name in chosen for name in lights if lights[name] == color):
            chosen.append(color)
    return list(dict.fromkeys(chosen))


def unknown_to_all(frame: Frame, wanted: str | Collection[str]) -> list[str]:
    """The passes that `all` leaves out only because their names do not say what they hold."""
    wanted = frame.selection or wanted
    if "all" not in map(str.lower, [wanted] if isinstance(wanted, str) else wanted):
        return []
    chosen, known = select(frame, wanted), (_DATA, _OTHER, _COLOR, _ONE_SURFACE, _MOTION, _RANKS)
    return [
        name
        for name in _candidates(frame)
        if name not in chosen and not any(each.fullmatch(meaning(name)) for each in known)
    ]


def _candidates(frame: Frame) -> list[str]:
    """Sorted, so that sums round alike whether the passes come from Blender or from a file."""
    others = set(frame.passes) - set(astuple(frame.roles))
    return sorted(name for name in others if not is_copy(name, frame.copies))


def _named(frame: Frame, word: str) -> list[str]:
    if word.lower() == "all":
        others = (name for name in _candidates(frame) if is_light(name) or is_shade(name))
        return [*groups(frame), *light_passes(frame), *split_lobes(frame), *others]
    if word.lower() == "beauty":
        return []
    word = word.removeprefix(f"{frame.layer}.")
    found = matching(word, frame.passes)
    if found == [frame.roles.color] or (not found and meaning(word) == "combined"):
        return []
    if not found and not matching(word, frame.elsewhere):
        # Names in brackets are Quell's own, for guides that came beside the passes.
        names = dict.fromkeys([*frame.passes, *frame.elsewhere])
        there = ", ".join(name for name in names if not name.startswith("("))
        raise QuellError(f"There is no pass {word!r}. There are: {there}.")
    if len(found) > 1:
        raise QuellError(
            f"The pass {word!r} could be any of: {', '.join(found)}. Name one exactly."
        )
    if found and (found[0] not in _candidates(frame) or _DATA.fullmatch(meaning(found[0]))):
        raise QuellError(
            f"The pass {found[0]!r} holds data, which denoising would falsify. Leave it out."
        )
    return found


def matching(word: str, names: Collection[str]) -> list[str]:
    """The passes that a word names exactly; else in another spelling; else as a light group."""
    if word in names:
        return [word]
    return [name for name in names if meaning(name) == meaning(word)] or [
        name
        for name in names
        if (group := _GROUP.fullmatch(name)) and meaning(group[1]) == meaning(word)
    ]
