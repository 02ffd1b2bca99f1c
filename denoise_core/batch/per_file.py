"""Loading a file before denoising, and saving it after. A bad file gives a result, not an error."""

import math
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from ..errors import QuellError, enough_memory
from ..files.atomic import replacing
from ..files.drop import drop_passes, unwanted_by
from ..files.formats import converts
from ..files.frames import PassChoice, SourceFile, frames_in_outline, read_source
from ..files.image import read_header
from ..files.output import Delivery, full_name, replaced_names, write_denoised
from ..files.record import earlier_denoising
from ..files.survey import title
from ..filter.pixel_filter import PixelFilter
from ..filter.runner import MEGABYTE, Runner
from ..passes.selection import select
from ..pipeline import Denoised, Failed
from .arguments import ShotArguments
from .jobs import FileJob, FileResult, Shot
from .memory import peak_bytes
from .origin import Fingerprint, made_from, mark_as_copy
from .trace_files import check_subpixels

_DONE_BEFORE = "Quell has denoised it before"
_WAY_OUT = "Start from the noisy file, or give --again."


@dataclass(frozen=True, eq=False)
class OpenFile:
    job: FileJob
    source: SourceFile
    fingerprint: Fingerprint
    outcomes: list[Denoised | Failed] = field(default_factory=list)
    """The outcomes of the file's pictures that have come out of the pipeline so far."""

    @property
    def size(self) -> tuple[int, int]:
        spec = self.source.image.header.specs[0]
        return spec.full_width, spec.full_height


def load(job: FileJob, shot: Shot) -> OpenFile | FileResult:
    """Read a file for denoising. If it is unreadable or already denoised, return its result."""
    arguments, pixel_filter = shot.arguments, PixelFilter.of(shot.arguments.options)
    try:
        with enough_memory():
            fingerprint = Fingerprint.of(job)
            if (earlier := _earlier(job, arguments)) is not None:
                return _pass_on(job, arguments, earlier)
            given = job.source, _guides(job, arguments), job.number or 0, pixel_filter
            is_blended = arguments.options.temporal > 0
            source = read_source(*given, is_in_a_shot=is_blended, disposable=not is_blended)
            check_subpixels(job, source.trace, arguments.options)
            return OpenFile(job, _for_shot(source, shot), fingerprint)
    except QuellError as error:
        return job.result("failed", str(error))


def save(
    file: OpenFile, shot: Shot, warnings: Sequence[str], digests: Mapping[int, str]
) -> FileResult:
    """Write a file's output and return its result. If any picture failed, nothing is written.

    `digests` are those of the frame and its neighbours, as `made_from` takes them.
    """
    job, outcomes, arguments = file.job, file.outcomes, shot.arguments
    assert job.target
    denoised, notes = [], [*file.source.warnings, *warnings]
    for outcome in outcomes:
        where = title(outcome.buffers.layer, outcome.buffers.view) if len(outcomes) > 1 else ""
        if isinstance(outcome, Failed):
            return job.result("failed", f"{where}{outcome.error}")
        denoised.append(outcome)
        notes += [where + warning for warning in outcome.warnings]
    try:
        with enough_memory():
            check = partial(file.fingerprint.check, job)
            check()
            origin = made_from(arguments, digests)
            delivery = Delivery(job.target, origin, arguments.drop or (), arguments.view, check)
            notes += write_denoised(file.source, denoised, delivery, arguments.options)
    except QuellError as error:
        return job.result("failed", str(error))
    passes, backend = tuple(replaced_names(denoised)), denoised[-1].backend or None
    return job.result("denoised", passes=passes, warnings=tuple(notes), backend=backend)


def dry_run_result(job: FileJob, shot: Shot, runner: Runner) -> FileResult:
    """Return a dry run's result: what denoising the file would do. Only headers are read."""
    options = shot.arguments.options
    passes, guides = [], list(map(str, job.guide_files.values()))
    try:
        if _earlier(job, shot.arguments) is not None:
            return job.result("skipped", f"{_DONE_BEFORE}.")
        for frame in frames_in_outline(read_header(job.source), _guides(job, shot.arguments)):
            passes += [full_name(frame, name) for name in select(frame, options.passes)]
            vector = frame.roles.vector if options.temporal else None
            used = frame.roles.albedo, frame.roles.normal, vector
            guides += [full_name(frame, name) for name in used if name]
        peak = math.ceil(peak_bytes(job, shot, runner) / MEGABYTE)
    except QuellError as error:
        return job.result("failed", str(error))
    planned = job.result("planned", passes=tuple(passes), guides=tuple(guides))
    return replace(planned, backend=runner.description, peak_memory=peak)


def _earlier(job: FileJob, arguments: ShotArguments) -> Mapping[str, object] | None:
    """Return the options that the file was denoised with, or None if it is to be denoised now."""
    if arguments.again:
        return None
    return earlier_denoising(
        read_header(job.source), arguments.options, arguments.pass_names.get("color")
    )


def _guides(job: FileJob, arguments: ShotArguments) -> PassChoice:
    wanted = arguments.options.lightmap == "none"
    return PassChoice(arguments.pass_names, job.guide_files, wanted=wanted)


def _for_shot(source: SourceFile, shot: Shot) -> SourceFile:
    layers = shot.arguments.layers
    pictures = {
        replace(frame, selection=layers.get(frame.layer)): picture
        for frame, picture in source.pictures.items()
        if layers.get(frame.layer, True)
    }
    if not pictures:
        raise QuellError("Each of its view layers is set to be left alone.")
    return replace(source, pictures=pictures)


def _pass_on(job: FileJob, arguments: ShotArguments, earlier: Mapping[str, object]) -> FileResult:
    """Copy a file that is already denoised to its output, so that the shot is complete.

    Raise if the arguments ask for something that a copy cannot give.
    """
    options, drop = arguments.options, arguments.drop
    if job.target is None:
        return job.result("skipped", f"{_DONE_BEFORE}.")
    asked = options.passes if isinstance(options.passes, str) else list(options.passes)
    if asked not in ("beauty", earlier["passes"]):
        raise QuellError(f"{_DONE_BEFORE}, but with other passes. {_WAY_OUT}")
    if options.temporal not in (0, earlier["temporal"]):
        raise QuellError(
            f"{_DONE_BEFORE}, but not with these neighbours. Start from its trace files or the "
            "noisy frames, or give --again."
        )
    if options.subpixels not in (1, earlier["subpixels"]):
        raise QuellError(f"{_DONE_BEFORE}, so it would keep its size. {_WAY_OUT}")
    if converts(job.source, job.target) or arguments.view:
        raise QuellError(f"{_DONE_BEFORE}, so it would only be converted. {_WAY_OUT}")
    if job.target != job.source:
        with replacing(job.target) as copy:
            shutil.copyfile(job.source, copy)
            mark_as_copy(copy)
    if drop:
        drop_passes(job.target, unwanted_by(drop, read_header(job.target), arguments.pass_names))
    warning = f"{_DONE_BEFORE}, so its pixels stay as they are. {_WAY_OUT}"
    return job.result("skipped", f"{_DONE_BEFORE}.", warnings=(warning,))
