"""The arguments for denoising files, apart from the options. Each is declared once, here.

The flags of `quell denoise`, the keywords of `denoise_files` and the properties of Denoise Sequence
follow from them.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..errors import OptionError
from ..options import OPTIONS, Group, Options, declare, declared_in, refuse_unknown, split_names
from .sequences import format_frames

GUIDES = ("albedo", "normal")
ROLES = ("color", *GUIDES, "vector")


def _text(placeholder: str, help: str, group: Group = "files", **more: Any) -> Any:
    return declare(group, "text", None, help, placeholder=placeholder, **more)


def _switch(help: str) -> Any:
    return declare("files", "switch", False, help)


@dataclass(frozen=True)
class ShotArguments:
    """Which files to denoise, how, and where to write them.

    Paths are kept as the text that was typed, because a closing slash means a folder.
    """

    inputs: tuple[str, ...] = ()
    options: Options = field(default_factory=Options)
    layers: Mapping[str, str | tuple[str, ...] | None] = field(default_factory=dict)
    """View layers with their own value of the `passes` option. None leaves a layer undenoised."""

    output: str | None = _text(
        "OUTPUT", "A file, a pattern or a folder. Unset: the folder 'denoised' beside the input"
    )
    frames: str | None = _text(
        "RANGES", "Write only these frames: 1-10,15 or 1..10 or 1-9x2", read=format_frames
    )
    recursive: bool = _switch("Also take the folders inside a folder")
    resume: bool = _switch(
        "Redo only the frames whose input, neighbours or settings have changed, or whose output is "
        "missing or damaged"
    )
    overwrite: bool = _switch("Also replace files that Quell did not write, such as renders")
    drop: tuple[str, ...] | None = _text(
        "NAMES", "Passes to leave out, or guides, or noisy; with commas", read=split_names
    )
    view: str | None = _text("NAME", "The view transform for PNG and JPEG, such as AgX")
    dry_run: bool = _switch("Only list what would be done, and the memory for it")
    in_place: bool = _switch("Replace the inputs")
    again: bool = _switch("Also denoise files that Quell has denoised before")
    scheduler: str | None = _text("ADDRESS", "Run on the workers of this Dask scheduler")
    albedo_file: str | None = _text("FILE", "A file or a sequence that holds the albedo")
    normal_file: str | None = _text("FILE", "A file or a sequence that holds the normal")
    color: str | None = _text("PASS", "The pass to denoise", "roles")
    albedo: str | None = _text("PASS", "The albedo pass, or none", "roles")
    normal: str | None = _text("PASS", "The normal pass, or none", "roles")
    vector: str | None = _text(
        "PASS", "The motion pass, laid out as Blender's Vector, or none", "roles"
    )

    def __post_init__(self) -> None:
        for name, argument in ARGUMENTS.items():
            object.__setattr__(self, name, argument.parse(getattr(self, name)))
        if self.in_place and self.output:
            raise OptionError(
                "--in-place replaces the inputs, so it takes no output. Give only one."
            )
        if self.in_place and self.options.temporal:
            raise OptionError(
                "--temporal needs the noisy neighbours of each frame, which --in-place would "
                "replace. Write to another folder."
            )
        if self.guide_files and self.options.lightmap != "none":
            raise OptionError("The lightmap weights take no albedo or normal. Leave them out.")

    @classmethod
    def of(cls, inputs: Any, **keywords: Any) -> "ShotArguments":
        """Make the arguments from one or more paths, and keywords for arguments or options."""
        refuse_unknown(keywords, [*ARGUMENTS, *OPTIONS])
        own = {name: keywords.pop(name, None) for name in ARGUMENTS}
        several: Any = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
        return cls(tuple(os.fspath(each) for each in several), Options.of(**keywords), **own)

    @property
    def pass_names(self) -> dict[str, str]:
        """The passes that the user has named, by role."""
        return {role: name for role in ROLES if (name := getattr(self, role))}

    @property
    def guide_files(self) -> dict[str, str]:
        """The file or the sequence that the user has given for each guide, by role."""
        files = zip(GUIDES, (self.albedo_file, self.normal_file), strict=True)
        return {role: text for role, text in files if text is not None}


ARGUMENTS = declared_in(ShotArguments)
