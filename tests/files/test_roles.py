"""Which pass gets which role, from the names alone."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from denoise_core import QuellError
from denoise_core.passes.roles import Roles, find_roles

# Colour, albedo and normal, then passes of the same renderer that could be mistaken for them.
RENDERS = {
    "Blender": ("Combined", "Denoising Albedo", "Denoising Normal", "Normal", "DiffCol", "albedo"),
    "File Output": ("Image", "Denoising Albedo", "Denoising Normal", "Normal"),
    "File Output of the noisy pass": ("Noisy Image", "Denoising Albedo", "Denoising Normal"),
    "Arnold": ("RGBA", "denoise_albedo", "N", "diffuse_albedo", "albedo", "diffuse", "N_denoise"),
    "Arnold's second choices": ("RGBA", "diffuse_albedo", "N_denoise", "diffuse"),
    "V-Ray": ("RGBA", "diffuse", "normals", "bumpNormals", "GI"),
    "RenderMan": ("Ci", "albedo", "normal", "diffuse"),
    "Karma": ("C", "albedo", "N", "P"),
    "pbrt": ("RGBA", "Albedo", "N", "P"),
    "Blender with AOVs": (
        "Combined",
        "Denoising Albedo",
        "Denoising Normal",
        "albedo",
        "color",
        "Normal",
    ),
    "Arnold for noice": ("RGBA", "denoise_albedo_noice", "N_noice", "Z_noice"),
    "Arnold's noisy albedo": ("RGBA", "denoise_albedo_noisy", "N"),
    "V-Ray in 3ds Max": ("RGBA", "VRayDiffuseFilter", "VRayNormals", "VRayLighting"),
    "Corona": ("RGBA", "CShading_SourceColor", "CGeometry_NormalsShading"),
    "LuxCore": ("RGBA", "ALBEDO", "AVG_SHADING_NORMAL", "SHADING_NORMAL"),
    "Mitsuba": ("RGBA", "albedo", "sh_normal"),
    "Karma's ray normal": ("C", "albedo", "hitN"),
    "Redshift": ("RGBA", "DiffuseFilter", "BumpNormals", "N", "DiffuseLighting"),
}
SPELLINGS = (str, str.upper, str.lower, str.swapcase, lambda name: name.replace(" ", "_"))


@given(st.sampled_from(list(RENDERS.values())), st.sets(st.text().map("aov{}!".format)), st.data())
def test_roles_ignore_spelling_order_and_other_passes(render, others, data):
    names = [data.draw(st.sampled_from(SPELLINGS))(name) for name in render]
    roles = find_roles(data.draw(st.permutations([*names, *sorted(others)])))
    assert (roles.color, roles.albedo, roles.normal) == tuple(names[:3])


@given(st.sets(st.sampled_from(sorted({name for each in RENDERS.values() for name in each}))))
def test_any_mixture_gives_distinct_passes_or_says_which_flag_helps(names):
    try:
        roles = find_roles(sorted(names))
    except QuellError as error:
        assert " with --" in str(error)  # noqa: PT017 (either outcome is right)
    else:
        found = [name for name in vars(roles).values() if name]
        assert len(found) == len(names.intersection(found))
        assert roles.albedo or not roles.normal


def test_pbrt_prefers_its_shading_normal():
    assert find_roles(["RGBA", "Albedo", "N", "Ns", "P", "Variance"]).normal == "Ns"


def test_arnolds_diffuse_light_is_not_taken_for_vrays_albedo():
    assert find_roles(["RGBA", "diffuse", "N"]) == Roles("RGBA")


def test_a_denoised_frame_starts_from_its_noisy_pass():
    names = ["Combined", "Noisy Image", "Vector", "Emit"]
    assert find_roles(names) == Roles("Combined", "Noisy Image", vector="Vector")
    assert find_roles(names, {"color": "emit"}).noisy is None
    assert find_roles(names, {"color": "Noisy Image"}).noisy is None


@pytest.mark.parametrize("rivals", [("DiffuseFilter", "denoise_albedo"), ("ALBEDO", "albedo")])
def test_an_unsettled_role_lists_its_candidates_and_a_choice_settles_it(rivals):
    with pytest.raises(QuellError, match=f"{', '.join(rivals)}. Choose one with --albedo"):
        find_roles(["RGBA", *rivals])
    assert find_roles(["RGBA", *rivals], {"albedo": rivals[1]}).albedo == rivals[1]


def test_a_wrong_choice_lists_the_passes():
    with pytest.raises(QuellError, match=r"no pass 'albdo'.*RGBA, albedo"):
        find_roles(["RGBA", "albedo"], {"albedo": "albdo"})


def test_none_turns_a_guide_off():
    assert find_roles(["RGBA", "albedo", "N"], {"albedo": "none"}) == Roles("RGBA")
    assert find_roles(["RGBA", "albedo", "N"], {"normal": "None"}) == Roles("RGBA", albedo="albedo")
