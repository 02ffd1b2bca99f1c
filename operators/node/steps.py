"""Bringing the slots up to date, one set of guides at a time."""

import traceback
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import bpy

from ...denoise_core.errors import Cancelled, QuellError
from ...denoise_core.filter.arrays import Array, check_same_size
from ...denoise_core.monitor import Monitor, Progress
from ...denoise_core.passes.frame import Frame, Roles
from ...denoise_core.passes.stream import denoise_still
from .. import session
from ..render.view import is_panorama
from . import inputs, slots
from .editions import WHOLE, Region
from .group import all_slots
from .plan import Entry, Task
from .slots import Picture
from .sources import RenderPass, Source


@dataclass(frozen=True, eq=False)
class Step:
    """Pictures that share their guides. It holds nothing of Blender's, so it may outlive edits."""

    tasks: dict[Path, Task]
    folder: TemporaryDirectory[str]
    load: Callable[[Monitor], dict[Source, Picture]]
    region: Region
    panorama: bool

    def draft_of(self, slot_file: Path) -> Path:
        return Path(self.folder.name, slot_file.name)


@dataclass
class Outcome:
    inputs: dict[Source, Picture] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    error: str = ""


def due(plan: Sequence[Entry], traced: Container[str] | None = None) -> dict[Path, Task]:
    """The next tasks that are to be done, can be done, and can be done together.

    During a render, the passes of a scene count only once it is among the `traced`.
    """
    waiting = {
        path: task
        for entry in plan
        if not entry.error
        for path, task in entry.tasks.items()
        if not slots.holds(path, task) and all(map(inputs.is_at_hand, task.passes))
        if traced is None or all(each.scene in traced for each in task.passes)
    }
    first = min(waiting.values(), key=lambda task: task.guidance.depth, default=None)
    return {path: task for path, task in waiting.items() if first and _together(task, first)}


def prepare(scene: Any, tasks: dict[Path, Task]) -> Step:
    """On the main thread."""
    folder = TemporaryDirectory(prefix="quell-", dir=bpy.app.tempdir)
    sources = dict.fromkeys(source for task in tasks.values() for source in task.sources)
    color = next(iter(tasks.values())).color
    region, panorama = WHOLE, False
    if isinstance(color, RenderPass) and color.edition:
        region, panorama = color.edition.region, is_panorama(bpy.data.scenes[color.scene])
    load = inputs.prepare(scene, sources, Path(folder.name))
    return Step(tasks, folder, load, region, panorama)


def work(step: Step, progress: Progress) -> Outcome:
    """On any thread. Raises nothing but `Cancelled`."""
    outcome = Outcome()
    monitor = Monitor(progress, outcome.warnings.append)
    try:
        outcome.inputs = step.load(monitor)
        clean = _denoise(step, outcome.inputs, monitor)
        for path, task in step.tasks.items():
            slots.draft(step.draft_of(path), outcome.inputs[task.color], clean[task.color])
    except Cancelled:
        raise
    except Exception as error:
        outcome.error = explain(error)
    return outcome


def publish(step: Step) -> None:
    """On the main thread, after the work went well."""
    for slot in all_slots():
        if (path := slots.path_of(slot)) in step.tasks:
            slots.publish(slot, step.draft_of(path), step.tasks[path])


def explain(error: Exception) -> str:
    if not isinstance(error, QuellError | MemoryError):
        traceback.print_exception(error)
    # Its frames would keep the engine's Python object alive after Blender has freed the engine.
    error.__traceback__ = None
    return str(error) if isinstance(error, QuellError) else f"{error!r}."


def _together(task: Task, other: Task) -> bool:
    scenes = (getattr(each.color, "scene", None) for each in (task, other))
    return task.guidance == other.guidance and len(set(scenes)) == 1


def _denoise(step: Step, given: dict[Source, Picture], monitor: Monitor) -> dict[Source, Array]:
    guidance = next(iter(step.tasks.values())).guidance
    colors = dict.fromkeys(task.color for task in step.tasks.values())
    guides = {"albedo": guidance.albedo, "normal": guidance.normal}
    names = {f"image {number}": color for number, color in enumerate(colors, 1)}
    arrays = {name: given[source].pixels for name, source in (names | guides).items() if source}
    check_same_size(arrays)
    frame = Frame(
        {name: array[step.region] for name, array in arrays.items()},
        Roles("image 1", **{role: role for role, source in guides.items() if source}),
        panorama=step.panorama,
    )
    options = replace(guidance.options, passes=tuple(names))
    outcome = denoise_still(session.runner(options), options, frame, monitor.progress)
    for warning in outcome.warnings:
        monitor.warn(warning)
    clean = {**frame.passes, **outcome.passes}  # An empty picture comes back as it is.
    return {
        color: inputs.framed(clean[name], arrays[name].shape[:2], step.region)
        for name, color in names.items()
    }
