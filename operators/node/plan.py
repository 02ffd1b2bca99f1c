"""What each Quell Denoise node in a scene's compositor has to show. Nothing is changed here."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import bpy
from bpy_extras.anim_utils import action_get_channelbag_for_slot

from ...denoise_core.errors import QuellError
from ...denoise_core.options import Options
from ..cycles.compositor import effects_of
from ..cycles.passes import is_denoised
from ..cycles.view import view_names
from ..settings.options import options_for
from . import menus
from .group import check_usable, is_quell_node
from .links import Instance, Links, Origin, is_linked, outputs_of
from .sources import RenderPass, Source, passes_in, source_of, value_of


@dataclass(frozen=True)
class SharedInputs:
    """A node's inputs other than the colour. Pictures that share them are denoised together."""

    albedo: Source | None
    normal: Source | None
    options: Options
    view: str
    depth: int
    """How many Quell nodes are upstream. Those are denoised first."""


@dataclass(frozen=True)
class Task:
    """The picture to denoise for one slot, with its guides and options."""

    color: Source
    shared: SharedInputs

    @property
    def sources(self) -> list[Source]:
        return list(filter(None, (self.color, self.shared.albedo, self.shared.normal)))

    @property
    def passes(self) -> list[RenderPass]:
        return [each for source in self.sources for each in passes_in(source)]


@dataclass
class NodePlan:
    """What one node has to show. It refers to the node, so do not keep it across edits."""

    node: Any
    tasks: list[Task | None] = field(default_factory=list)
    """A task for each slot that the node needs, or None where a slot stays empty."""
    warnings: list[str] = field(default_factory=list)
    error: str = ""
    skipped: str = ""
    """Why the node's input passes through, where that is no failure."""


def make_plan(scene: Any, *, preview: bool) -> list[NodePlan]:
    """Plan each Quell node that leads to an output, in a render or in the editor's preview."""
    links = Links()
    instances: dict[Any, list[Instance]] = defaultdict(list)
    for each in links.upstream(outputs_of(effects_of(scene, preview=preview))):
        if is_quell_node(each.node) and not each.node.mute:
            instances[each.node].append(each)
    plans = [NodePlan(node) for node in instances]
    for plan in plans:
        try:
            check_usable(plan.node)
            places = [(each, view) for each in instances[plan.node] for view in view_names(scene)]
            plan.tasks = _distinct([_task(plan, links, each, scene, view) for each, view in places])
        except QuellError as error:
            plan.error = str(error)
    return plans


def _distinct(tasks: list[Task | None]) -> list[Task | None]:
    """Keep only the first task for each picture, since a slot shows wherever its picture fits."""
    firsts: dict[Source, Task] = {}
    for task in filter(None, tasks):
        first = firsts.setdefault(task.color, task)
        if task.shared.view == first.shared.view and task != first:
            raise QuellError(
                "Its group is used twice on the same picture, with other guides or settings. "
                "Give each use a group of its own."
            )
    return [task if task and firsts[task.color] is task else None for task in tasks]


def _task(plan: NodePlan, links: Links, instance: Instance, scene: Any, view: str) -> Task | None:
    def origin(name: str) -> Origin:
        return links.follow(instance.node.inputs[name], instance.path)

    def source(name: str) -> Source | None:
        found = source_of(links, origin(name), scene, view)
        if isinstance(found, RenderPass) and not found.has_pixels:
            plan.warnings.append(f"The render has no {found.output} pass in '{found.layer}'.")
            return None
        return found

    color, albedo, normal = map(source, ("Image", "Albedo", "Normal"))
    if color is None:
        return None
    if normal and not albedo:
        plan.warnings.append("The normal is ignored without an albedo. Link both.")
        normal = None
    prefilter, quality = (menus.choice_of(m, _setting(m, origin(m))) for m in menus.MENUS)
    if quality == menus.FOLLOW_SCENE:
        quality = scene.render.compositor_denoise_final_quality
    hdr = bool(_setting("HDR", origin("HDR")))
    # Alpha is kept, since the group passes on its input's alpha and the colour has to fit that.
    options = options_for(scene, alpha="keep", hdr=hdr, prefilter=prefilter, quality=quality)
    before = sum(is_quell_node(each.node) for each in links.upstream([instance])) - 1
    task = Task(color, SharedInputs(albedo, normal, options, view, before))
    engines: set[str] = {bpy.data.scenes[each.scene].render.engine for each in task.passes}
    if engines - {"CYCLES"}:
        plan.skipped = "Quell denoises renders from Cycles only, so this one stays as it is."
        return None
    if isinstance(color, RenderPass) and _is_denoised(color):
        plan.warnings.append("Its input is denoised already. Link Noisy Image instead.")
    return task


def _setting(name: str, origin: Origin) -> Any:
    is_given = origin.socket.node.type == "VALUE" or (
        origin.is_effect_input and not origin.is_render
    )
    if is_linked(origin) and not is_given:
        raise QuellError(f"{name} is computed by other nodes. Set it on the node.")
    if origin.is_effect_input:
        keyed = _has_keyframes(origin.path[0].setting(origin.socket.identifier), "value")
    else:
        keyed = _has_keyframes(origin.socket, "default_value")
    if keyed:  # A render evaluates keyframes in a copy of the tree that Python cannot see.
        raise QuellError(f"{name} has keyframes, which only Strength can have. Clear them.")
    return value_of(origin)


def _has_keyframes(owner: Any, name: str) -> bool:
    animation = owner.id_data.animation_data
    if not animation:
        return False
    curves: Any = action_get_channelbag_for_slot(animation.action, animation.action_slot)  # type: ignore[func-returns-value]
    return bool(curves and curves.fcurves.find(owner.path_from_id(name)))


def _is_denoised(source: RenderPass) -> bool:
    scene: Any = bpy.data.scenes[source.scene]
    layer = scene.view_layers.get(source.layer)
    if not layer or source.output != "Image":
        return False
    return (scene.cycles.use_denoising and layer.cycles.use_denoising) or is_denoised(scene, layer)
