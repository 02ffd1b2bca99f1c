"""What happens to one file before and after the denoiser. Neither step raises for a bad file."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from ..errors import QuellError
from ..files.atomic import replacing
from ..files.formats import converts
from ..files.frames import Guides, Source, read_source
from ..files.image import read_header
from ..files.output import replaced_names, write_denoised
from ..files.record import earlier_denoising
from ..files.survey import title
from ..filter.subpixels import PixelFilter
from ..options import Options
from ..passes.frame import Denoised, Failed
from .jobs import FileTask, Report, failure

_DONE_BEFORE = "Quell has denoised it before"
_WAY_OUT = "Start from the noisy file, or give --again."


def load(job: FileTask, options: Options) -> Source | Report:
    """The file's frames, or the report on a file that the denoiser will not see."""
    try:
        with _enough_memory():
            earlier = None if job.again else earlier_denoising(read_header(job.source), options)
            if earlier is not None:
                return _pass_on(job, options, earlier)
            guides = Guides(job.pass_names, job.guide_files, wanted=options.lightmap == "none")
            source = read_source(job.source, guides, job.number or 0, PixelFilter.of(options))
            return _for_job(source, job)
    except QuellError as error:
        return failure(job, str(error))


def save(
    job: FileTask,
    source: Source,
    outcomes: Sequence[Denoised | Failed],
    options: Options,
    warnings: Sequence[str],
) -> Report:
    """A file is written only if all of its pictures came out."""
    assert job.target
    several = len(outcomes) > 1
    denoised, notes = [], [*source.warnings, *warnings]
    for outcome in outcomes:
        where = title(outcome.frame.layer, outcome.frame.view) if several else ""
        if isinstance(outcome, Failed):
            return failure(job, f"{where}{outcome.error}")
        denoised.append(outcome)
        notes += [where + warning for warning in outcome.warnings]
    try:
        with _enough_memory():
            notes += write_denoised(source, denoised, job.target, options)
    except QuellError as error:
        return failure(job, str(error))
    names = tuple(replaced_names(denoised))
    backend = denoised[-1].backend
    return Report(job.source, job.target, job.number, "denoised", "", tuple(notes), names, backend)


def _for_job(source: Source, job: FileTask) -> Source:
    pictures = {
        replace(frame, selection=job.layers.get(frame.layer), step=job.step): picture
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
    if asked not in ("beauty", earlier.get("passes")):
        raise QuellError(f"{_DONE_BEFORE}, but with other passes. {_WAY_OUT}")
    if options.subpixels not in (1, earlier.get("subpixels")):
        raise QuellError(f"{_DONE_BEFORE}, so it would keep its size. {_WAY_OUT}")
    if converts(job.source, job.target):
        raise QuellError(f"{_DONE_BEFORE}, so it would only be converted. {_WAY_OUT}")
    if job.target != job.source:
        with replacing(job.target) as partial:
            shutil.copyfile(job.source, partial)
    return replace(
        report, warnings=(f"{_DONE_BEFORE}, so its pixels stay as they are. {_WAY_OUT}",)
    )


@contextmanager
def _enough_memory() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise QuellError("There is not enough memory for this file.") from None
