"""What happens to one file before and after the denoiser. Neither step raises for a bad file."""

import math
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from ..errors import QuellError, enough_memory
from ..files.atomic import replacing
from ..files.drop import drop_passes, unwanted_by
from ..files.formats import converts
from ..files.frames import Guides, Source, frames_in_outline, read_source
from ..files.image import read_header
from ..files.output import Delivery, full_name, replaced_names, write_denoised
from ..files.record import earlier_denoising
from ..files.survey import title
from ..filter.runner import MEGABYTE, Runner
from ..filter.subpixels import PixelFilter
from ..options import Options
from ..passes.frame import Denoised, Failed
from ..passes.names import select
from .jobs import FileTask, Report, failure
from .memory import peak_bytes
from .origin import Origin, made_from, mark_as_copy

_DONE_BEFORE = "Quell has denoised it before"
_WAY_OUT = "Start from the noisy file, or give --again."


@dataclass(frozen=True, eq=False)
class Loaded:
    source: Source
    origin: Origin

    @property
    def size(self) -> tuple[int, int]:
        spec = self.source.image.header.specs[0]
        return spec.full_width, spec.full_height


def load(job: FileTask, options: Options) -> Loaded | Report:
    """The file's frames, or the report on a file that the denoiser will not see."""
    try:
        with enough_memory():
            origin = Origin.of(job)
            earlier = None if job.again else earlier_denoising(read_header(job.source), options)
            if earlier is not None:
                return _pass_on(job, options, earlier)
            source = read_source(
                job.source, _guides(job, options), job.number or 0, PixelFilter.of(options)
            )
            return Loaded(_for_job(source, job, options), origin)
    except QuellError as error:
        return failure(job, str(error))


def save(
    job: FileTask,
    loaded: Loaded,
    outcomes: Sequence[Denoised | Failed],
    options: Options,
    warnings: Sequence[str],
    digests: Mapping[int, str],
) -> Report:
    """A file is written only if all of its pictures came out. `digests` are for `made_from`."""
    assert job.target
    several = len(outcomes) > 1
    denoised, notes = [], [*loaded.source.warnings, *warnings]
    for outcome in outcomes:
        where = title(outcome.frame.layer, outcome.frame.view) if several else ""
        if isinstance(outcome, Failed):
            return failure(job, f"{where}{outcome.error}")
        denoised.append(outcome)
        notes += [where + warning for warning in outcome.warnings]
    try:
        with enough_memory():
            check = partial(loaded.origin.check, job)
            check()
            delivery = Delivery(
                job.target, made_from(job, options, digests), job.drop, job.view, check
            )
            notes += write_denoised(loaded.source, denoised, delivery, options)
    except QuellError as error:
        return failure(job, str(error))
    names = tuple(replaced_names(denoised))
    backend = denoised[-1].backend
    return Report(job.source, job.target, job.number, "denoised", "", tuple(notes), names, backend)


def foresee(job: FileTask, options: Options, runner: Runner, files: int) -> Report:
    """What denoising a file of a shot of so many would do. It reads only headers."""
    try:
        header = read_header(job.source)
        if not job.again and earlier_denoising(header, options) is not None:
            return Report(job.source, job.target, job.number, "skipped", f"{_DONE_BEFORE}.")
        frames = frames_in_outline(header, _guides(job, options))
        passes = [
            full_name(frame, name) for frame in frames for name in select(frame, options.passes)
        ]
        roles = [
            (frame, name)
            for frame in frames
            for name in (
                frame.roles.albedo,
                frame.roles.normal,
                frame.roles.vector if options.temporal else None,
            )
        ]
        guides = [
            *map(str, job.guide_files.values()),
            *(full_name(f, name) for f, name in roles if name),
        ]
        peak = math.ceil(peak_bytes(job, options, runner, files) / MEGABYTE)
    except QuellError as error:
        return failure(job, str(error))
    planned = Report(job.source, job.target, job.number, "planned", passes=tuple(passes))
    return replace(planned, backend=runner.description, guides=tuple(guides), peak_memory=peak)


def _guides(job: FileTask, options: Options) -> Guides:
    return Guides(job.pass_names, job.guide_files, wanted=options.lightmap == "none")


def _for_job(source: Source, job: FileTask, options: Options) -> Source:
    pictures = {
        replace(
            frame,
            selection=job.layers.get(frame.layer),
            step=job.step,
            is_disposable=not options.temporal,
        ): picture
        for frame, picture in source.pictures.items()
        if job.layers.get(frame.layer, True)
    }
    if not pictures:
        raise QuellError("Each of its view layers is set to be left alone.")
    return replace(source, pictures=pictures)


def _pass_on(job: FileTask, options: Options, earlier: Mapping[str, object]) -> Report:
    """A file that is clean already still gets its output, so that the shot is complete."""
    report = Report(job.source, job.target, job.number, "skipped", f"{_DONE_BEFORE}.")
    if job.target is None:
        return report
    asked = options.passes if isinstance(options.passes, str) else list(options.passes)
    if asked not in ("beauty", earlier["passes"]):
        raise QuellError(f"{_DONE_BEFORE}, but with other passes. {_WAY_OUT}")
    if options.subpixels not in (1, earlier["subpixels"]):
        raise QuellError(f"{_DONE_BEFORE}, so it would keep its size. {_WAY_OUT}")
    if converts(job.source, job.target) or job.view:
        raise QuellError(f"{_DONE_BEFORE}, so it would only be converted. {_WAY_OUT}")
    if job.target != job.source:
        with replacing(job.target) as copy:
            shutil.copyfile(job.source, copy)
            mark_as_copy(copy)
    if job.drop:
        drop_passes(job.target, unwanted_by(job.drop, read_header(job.target), job.pass_names))
    return replace(
        report, warnings=(f"{_DONE_BEFORE}, so its pixels stay as they are. {_WAY_OUT}",)
    )
