"""Finding out from their names which pass is which."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from ..errors import QuellError
from .names import canonical

NOTHING = "none"
"""The name that a user gives for a guide to denoise without it."""


@dataclass(frozen=True)
class Roles:
    """Which of a frame's passes is which, by name."""

    color: str
    """The combined picture. The denoised one comes back under this name."""
    noisy: str | None = None
    """The pass with the noisy picture, if `color` has been denoised already."""
    albedo: str | None = None
    normal: str | None = None
    vector: str | None = None


@dataclass(frozen=True)
class Renderer:
    """The names that one renderer gives to each role, the most suitable first."""

    name: str
    color: Sequence[str]
    albedo: Sequence[str]
    normal: Sequence[str]
    vector: Sequence[str] = ()
    """The names of its motion passes, if their vectors mean the same as Blender's."""
    noisy: Sequence[str] = ()
    known_by: Sequence[str] = ()
    """If set, this row applies only to frames with one of these passes, since its names mean
    something else in other renderers."""


RENDERERS = (
    Renderer(
        "Blender",
        ["Combined", "Image", "Noisy Image"],
        ["Denoising Albedo"],
        ["Denoising Normal"],
        vector=["Vector"],
        noisy=["Noisy Image"],
    ),
    Renderer(
        "Arnold",
        ["RGBA"],
        [
            "denoise_albedo",
            "denoise_albedo_noice",
            "denoise_albedo_noisy",
            "diffuse_albedo",
            "albedo",
        ],
        ["N", "N_denoise", "N_noice"],
    ),
    Renderer(
        "V-Ray",
        ["RGBA"],
        ["diffuse"],
        ["normals", "bumpNormals"],
        known_by=["normals", "bumpNormals", "lighting", "GI"],
    ),
    Renderer(
        "V-Ray in 3ds Max", ["RGBA"], ["VRayDiffuseFilter"], ["VRayNormals", "VRayBumpNormals"]
    ),
    Renderer(
        "Corona",
        ["RGBA"],
        ["CShading_SourceColor"],
        ["CGeometry_NormalsShading"],
    ),
    Renderer("RenderMan", ["Ci"], ["albedo"], ["normal", "Nn"]),
    Renderer("Karma", ["C"], ["albedo"], ["N", "hitN"]),
    Renderer("pbrt", ["RGBA"], ["Albedo"], ["Ns", "N"]),
    Renderer("Redshift", ["RGBA"], ["DiffuseFilter"], ["BumpNormals", "N"]),
    Renderer("LuxCore", ["RGBA", "Combined"], ["ALBEDO"], ["AVG_SHADING_NORMAL", "SHADING_NORMAL"]),
    Renderer("Mitsuba", ["RGBA"], ["albedo"], ["sh_normal"]),
    Renderer("any other", ["RGBA", "RGB", "beauty", "color"], ["albedo"], ["normal", "normals"]),
)


def find_roles(names: Collection[str], chosen: Mapping[str, str] | None = None) -> Roles:
    """Find the role of each pass in one view of one layer. `chosen` sets some roles by hand."""
    given = {role: named(name, names) for role, name in (chosen or {}).items()}

    def find(role: str) -> str | None:
        return given[role] if role in given else find_role(role, names)

    color = find("color")
    if color is None:
        raise QuellError(
            f"There is no colour pass among: {', '.join(names)}. Name one with --color."
        )
    albedo = find("albedo")
    is_beauty = any(_matches(row.color, [color]) for row in RENDERERS if row.noisy)
    noisy = find("noisy") if is_beauty else None
    normal = find("normal") if albedo else given.get("normal")
    return Roles(color, noisy if noisy != color else None, albedo, normal, find("vector"))


def find_role(role: str, names: Collection[str]) -> str | None:
    """Find the pass for one role, going by the renderers whose names fit the passes best."""
    blender = RENDERERS[0]
    # In a render from Blender its own names win, since a shader AOV may have another renderer's.
    is_blender = _matches(["Combined", "Noisy Image", *blender.albedo], names)
    if is_blender and len(own := _matches(getattr(blender, role), names)) == 1:
        return own[0]
    rows = [row for row in RENDERERS if not row.known_by or _matches(row.known_by, names)]
    offers = [(_fit(row, names), _matches(getattr(row, role), names)) for row in rows]
    best = max((fit for fit, offer in offers if offer), default=None)
    candidates = sorted({name for fit, offer in offers if fit == best for name in offer})
    if len(candidates) > 1:
        raise QuellError(
            f"The {role} could be any of: {', '.join(candidates)}. Choose one with --{role}."
        )
    return candidates[0] if candidates else None


def likely_normals(names: Collection[str]) -> list[str]:
    return [name for name in names if re.search("norm|nrm|^n.{0,2}$", canonical(name))]


def could_be(role: str, name: str) -> bool:
    return any(_matches(getattr(row, role), [name]) for row in RENDERERS)


def named(wanted: str, names: Collection[str]) -> str | None:
    """Find the pass that a user means by a name, however they spell it. `none` gives None."""
    if wanted in names:
        return wanted
    if wanted.lower() == NOTHING:
        return None
    found = [name for name in names if canonical(name) == canonical(wanted)]
    if len(found) != 1:
        raise QuellError(
            f"There is no pass {wanted!r}. Choose one of: {', '.join(found or names)}."
        )
    return found[0]


def _fit(row: Renderer, names: Collection[str]) -> tuple[int, int]:
    """Score a renderer by the main roles that it fills, then by its guide names that occur."""
    filled = sum(bool(_matches(usual, names)) for usual in (row.color, row.albedo, row.normal))
    return filled, sum(bool(_matches([name], names)) for name in (*row.albedo, *row.normal))


def _matches(usual: Iterable[str], names: Collection[str]) -> list[str]:
    """Try the `usual` names in order, and return the passes that match the first one to occur."""
    for wanted in map(canonical, usual):
        if found := [name for name in names if canonical(name.rpartition(".")[2]) == wanted]:
            return found
    return []
