"""Reading from a scene's compositor what each Quell Denoise node has to show."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import bpy
from bpy_extras.anim_utils import action_get_channelbag_for_slot

from ...denoise_core.errors import QuellError
from ...denoise_core.options import Options
from .. import session
from ..render.view import view_names
from . import settings, slots
from .group import is_quell_node, provide_slots
from .sources import RenderPass, Source, has_pixels, passes_in, source_of
from .tracing import Tracer, Use, compositor_tree, is_linked, outputs_of


@dataclass(frozen=True)
class Guidance:
    """All but the colour. Pictures with equal guidance are denoised together."""

    albedo: Source | None
    normal: Source | None
    options: Options
    view: str
    depth: int
    """How many Quell nodes come before. Theirs are denoised first."""


@dataclass(frozen=True)
class Task:
    """What belongs in one slot."""

    color: Source
    guidance: Guidance

    @property
    def sources(self) -> list[Source]:
        return list(filter(None, (self.color, self.guidance.albedo, self.guidance.normal)))

    @property
    def passes(self) -> list[RenderPass]:
        return [each for source in self.sources for each in passes_in(source)]


@dataclass
class Entry:
    """One node. Do not keep it while the artist can edit the tree."""

    node: Any
    tasks: dict[Path, Task] = field(default_factory=dict)
    """By the slot's file."""
    warnings: list[str] = field(default_factory=list)
    error: str = ""
    skipped: bool = False
    """Its input passes through, and that is no failure."""


def make_plan(scene: Any) -> list[Entry]:
    """An entry for each node that leads to an output. Each gets the slots that it needs."""
    tree, tracer = compositor_tree(scene), Tracer()
    if tree is None:
        return []
    uses: dict[Any, list[Use]] = defaultdict(list)
    for use in tracer.upstream(outputs_of(tree)):
        if is_quell_node(use.node) and not use.node.mute:
            uses[use.node].append(use)
    entries = [Entry(node) for node in uses]
    for entry in entries:
        try:
            _plan_node(entry, tracer, uses[entry.node], scene)
        except QuellError as error:
            entry.error = str(error)
    return entries


def tasks_in(plan: Iterable[Entry]) -> list[Task]:
    return [task for entry in plan for task in entry.tasks.values()]


def passes_of(tasks: Iterable[Task]) -> list[RenderPass]:
    return [each for task in tasks for each in task.passes]


def _plan_node(entry: Entry, tracer: Tracer, uses: list[Use], scene: Any) -> None:
    places = [(use, view) for use in uses for view in view_names(scene)]
    images = provide_slots(entry.node, len(places))
    for image in images:
        slots.attach(image)
    tasks = [_task(entry, tracer, use, scene, view) for use, view in places]
    chosen: dict[Source, Task] = {}
    for image, task in zip(images, tasks, strict=True):
        if task is None:
            continue
        first = chosen.setdefault(task.color, task)
        if task.guidance.view == first.guidance.view and task != first:
            raise QuellError(
                "Its group is used twice on the same picture, with other guides or settings. "
                "Give each use a group of its own."
            )
        if task is first:
            entry.tasks[slots.path_of(image)] = task


def _task(entry: Entry, tracer: Tracer, use: Use, scene: Any, view: str) -> Task | None:
    def source(name: str) -> Source | None:
        found = source_of(tracer, tracer.follow(use.node.inputs[name], use.path), scene, view)
        if isinstance(found, RenderPass) and not has_pixels(found):
            entry.warnings.append(f"The render has no {found.output} pass in '{found.layer}'.")
            return None
        return found

    color, albedo, normal = map(source, ("Image", "Albedo", "Normal"))
    if color is None:
        return None
    if normal and not albedo:
        entry.warnings.append("The normal is ignored without an albedo. Link both.")
        normal = None
    before = sum(is_quell_node(each.node) for each in tracer.upstream([use])) - 1
    task = Task(color, Guidance(albedo, normal, _options(tracer, use, scene), view, before))
    if any(_scene_of(each).render.engine != "CYCLES" for each in task.passes):
        entry.warnings.append(
            "Quell denoises renders from Cycles only, so this one stays as it is."
        )
        entry.skipped = True
        return None
    if isinstance(color, RenderPass) and _is_denoised(color):
        entry.warnings.append("Its input is denoised already. Link Noisy Image instead.")
    return task


def _options(tracer: Tracer, use: Use, scene: Any) -> Options:
    def value(name: str) -> Any:
        end = tracer.follow(use.node.inputs[name], use.path)
        if is_linked(end) and end.socket.node.type != "VALUE":
            raise QuellError(f"{name} is computed by other nodes. Set it on the node.")
        if _has_keyframes(end.socket):  # A render evaluates them in a copy that Python cannot see.
            raise QuellError(f"{name} has keyframes, which only Strength can have. Clear them.")
        return end.socket.default_value

    prefilter, quality = (settings.choice_of(menu, value(menu)) for menu in settings.MENUS)
    if quality == settings.FOLLOW_SCENE:
        quality = scene.render.compositor_denoise_final_quality
    return session.options(scene, hdr=bool(value("HDR")), prefilter=prefilter, quality=quality)


def _has_keyframes(socket: Any) -> bool:
    animation = socket.id_data.animation_data
    if not animation:
        return False
    curves: Any = action_get_channelbag_for_slot(animation.action, animation.action_slot)  # type: ignore[func-returns-value]
    return bool(curves and curves.fcurves.find(socket.path_from_id("default_value")))


def _scene_of(source: RenderPass) -> Any:
    return bpy.data.scenes[source.scene]


def _is_denoised(source: RenderPass) -> bool:
    scene = _scene_of(source)
    layer = scene.view_layers.get(source.layer)
    by_cycles = scene.cycles.use_denoising and layer and layer.cycles.use_denoising
    return source.output == "Image" and bool(by_cycles or scene.quell.enabled)
