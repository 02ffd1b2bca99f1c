"""Which of a frame's passes hold light, and which of them the `passes` option asks for."""

from collections.abc import Collection, Sequence
from dataclasses import astuple

from ..errors import QuellError
from ..monitor import Monitor
from .buffers import RenderBuffers
from .names import (
    canonical,
    color_of,
    is_copy,
    is_group,
    is_light_pass,
    is_lobe,
    is_shade,
    is_whole_picture,
    matching,
    may_stay_noisy,
    must_stay_exact,
)


def groups(buffers: RenderBuffers) -> list[str]:
    return [name for name in _candidates(buffers) if is_group(name)]


def light_passes(buffers: RenderBuffers) -> dict[str, str | None]:
    """Return the light passes that add up to the picture, each with its Color pass or None."""
    names = {canonical(name): name for name in _candidates(buffers)}
    lights = {n: color_of(n, names.values(), {}) for n in names.values() if is_light_pass(n)}
    lobes = _lobes(buffers)
    whole = [name for name in lobes if name not in split_lobes(buffers)]
    if lobes and "background" in names:
        whole.append(names["background"])
    # A whole lobe includes its Direct and Indirect passes, so those must not be counted again.
    held = {canonical(name) + step for name in whole for step in ("direct", "indirect")}
    return {n: color for n, color in lights.items() if canonical(n) not in held} | dict.fromkeys(
        whole
    )


def split_lobes(buffers: RenderBuffers) -> dict[str, list[str]]:
    """Map each of Arnold's lobes to its direct and indirect pass, if the frame has both."""
    names = {canonical(name): name for name in _candidates(buffers)}
    steps = {
        name: [canonical(name) + step for step in ("direct", "indirect")]
        for name in _lobes(buffers)
    }
    return {
        lobe: [names[n] for n in both] for lobe, both in steps.items() if set(both) <= names.keys()
    }


def _lobes(buffers: RenderBuffers) -> list[str]:
    """Return the passes of whole lobes, such as `diffuse`. In Blender these are shader AOVs."""
    is_blender = is_whole_picture(buffers.roles.color)
    return [] if is_blender else list(filter(is_lobe, _candidates(buffers)))


def select(buffers: RenderBuffers, wanted: str | Collection[str]) -> list[str]:
    """Return the passes to denoise, starting with the colour. No pixels are read."""
    # The caught shadows are part of the finished picture, and Cycles denoises them with it too.
    catchers = [name for name in _candidates(buffers) if canonical(name) == "shadowcatcher"]
    chosen, wanted = [buffers.roles.color, *catchers], buffers.selection or wanted
    for word in [wanted] if isinstance(wanted, str) else wanted:
        chosen += _named(buffers, word)
    lights = light_passes(buffers)
    for color in filter(None, lights.values()):
        # Denoise a Color pass too, once all the light passes that it multiplies are denoised.
        if all(name in chosen for name in lights if lights[name] == color):
            chosen.append(color)
    return list(dict.fromkeys(chosen))


def in_sums(buffers: RenderBuffers) -> list[str]:
    lights = light_passes(buffers)
    return [*groups(buffers), *lights, *filter(None, lights.values())]


def with_their_sums(buffers: RenderBuffers, chosen: Sequence[str]) -> list[str]:
    """Return the chosen passes, and all others that are in a sum with any of them."""
    needed, lights = list(chosen), light_passes(buffers)
    if set(groups(buffers)) & set(chosen):
        needed += groups(buffers)
    if lights.keys() & chosen:
        needed += [*lights, *filter(None, lights.values())]
    return list(dict.fromkeys(needed))


def warn_of_unknown_passes(
    buffers: RenderBuffers, wanted: str | Collection[str], monitor: Monitor
) -> None:
    """Warn of passes that `all` leaves noisy only because their names do not say what they hold."""
    wanted = buffers.selection or wanted
    if "all" not in map(str.lower, [wanted] if isinstance(wanted, str) else wanted):
        return
    chosen = select(buffers, wanted)
    if unknown := [
        name for name in _candidates(buffers) if not (name in chosen or may_stay_noisy(name))
    ]:
        monitor.warn(
            f"These passes stay noisy, since Quell cannot tell what they hold: "
            f"{', '.join(unknown)}. If one holds light, name it: all,{unknown[0]}"
        )


def _candidates(buffers: RenderBuffers) -> list[str]:
    """Return the passes that may be chosen: all but those with a role, copies and unrequested ones.

    They are sorted, so that sums round alike whether the passes come from Blender or from a file.
    """
    others = set(buffers.passes) - {*astuple(buffers.roles), *buffers.unrequested}
    return sorted(name for name in others if not is_copy(name, buffers.copies))


def _named(buffers: RenderBuffers, word: str) -> list[str]:
    if word.lower() == "all":
        others = (name for name in _candidates(buffers) if is_light_pass(name) or is_shade(name))
        return [*groups(buffers), *light_passes(buffers), *split_lobes(buffers), *others]
    if word.lower() == "beauty":
        return []
    word = word.removeprefix(f"{buffers.layer}.")
    requested = [name for name in buffers.passes if name not in buffers.unrequested]
    found = matching(word, requested)
    if found == [buffers.roles.color] or (not found and canonical(word) == "combined"):
        return []
    if not found and not matching(word, buffers.elsewhere):
        # Names in brackets are Quell's own, for guides that came beside the passes.
        names = dict.fromkeys([*requested, *buffers.elsewhere])
        there = ", ".join(name for name in names if not name.startswith("("))
        raise QuellError(f"There is no pass {word!r}. There are: {there}.")
    if len(found) > 1:
        raise QuellError(
            f"The pass {word!r} could be any of: {', '.join(found)}. Name one exactly."
        )
    if found and (found[0] not in _candidates(buffers) or must_stay_exact(found[0])):
        raise QuellError(
            f"The pass {found[0]!r} holds data, which denoising would falsify. Leave it out."
        )
    return found
