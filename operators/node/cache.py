"""The nodes' inputs and results, kept in line with the plan. It runs on the main thread."""

from collections.abc import Container, Iterable, Sequence
from pathlib import Path
from typing import Any

import bpy

from ...denoise_core.errors import QuellError
from ..cycles import snapshot
from ..cycles.noisy import Layers
from . import slots, status
from .batch import Batch, framed
from .group import all_slots, provide_slots, slots_of
from .image_files import FilePass
from .plan import NodePlan, Task, make_plan
from .slots import NodeImage
from .sources import RenderPass, Source


class NodeCache:
    def __init__(self) -> None:
        self.plans: list[NodePlan] = []
        """The plans of the latest `sync`, with their tasks' errors and warnings."""
        self.wanted: dict[Path, Task] = {}
        """The task that each slot should hold, by the slot's file. Failed nodes have none."""
        self._held: dict[Path, Task | None] = {}
        self._inputs: dict[Source, NodeImage] = {}
        self._errors: dict[Task, str] = {}
        """Why each failed task failed. It is not tried again until it changes, or until `retry`."""
        self._warnings: dict[Task, Sequence[str]] = {}
        self._file_versions: dict[int, tuple[Path, int]] = {}

    @property
    def waiting(self) -> dict[Path, Task]:
        return {path: task for path, task in self.wanted.items() if self._held[path] != task}

    def sync(self, scene: Any, *, preview: bool) -> None:
        """Plan afresh, give each node its slots and its status, and drop what none needs."""
        self.plans, self.wanted = make_plan(scene, preview=preview), {}
        for plan in self.plans:
            self._sync_node(plan)
        self._keep_only(task for plan in self.plans for task in plan.tasks if task)
        self._sweep(set(map(slots.path_of, all_slots())))

    def take_passes(self, scene: Any, layers: Layers) -> None:
        """Keep those passes of a scene's render that the nodes read. Any thread may call it."""
        for source in self._missing_passes():
            if source.scene == scene.name and source.render and source.layer in layers:
                views = layers[source.layer]
                passes = views[source.view if source.view in views else next(iter(views))]
                if source.name not in passes:
                    raise QuellError(f"The render has lost its {source.name} pass. Render again.")
                pixels = framed(passes[source.name], source.render.size, source.render.region)
                self._inputs[source] = NodeImage(
                    pixels[..., 3:] if source.output == "Alpha" else pixels
                )

    def next_batch(self, scene: Any, traced: Container[str] | None = None) -> Batch | None:
        """Return the next tasks that can be done together. Those whose inputs cannot be read fail.

        In a render, a scene's passes are ready once it is in `traced`. For a preview, that is None.
        """
        while True:
            self.sync(scene, preview=traced is None)
            try:
                # In a preview, a link may have been made since the render.
                missing = {
                    each for each in self._missing_passes() if each.render and traced is None
                }
                tasks = [task for task in self.waiting.values() if missing & set(task.passes)]
                for name in {each.scene for each in missing}:
                    source = bpy.data.scenes[name]
                    self.take_passes(source, snapshot.take(source, scene).passes)
                due = self._due(traced)
                tasks = list(due.values())
                return self._start(scene, due, traced is None) if due else None
            except QuellError as error:
                self._errors.update(dict.fromkeys(tasks, str(error)))

    def finish(self, batch: Batch) -> None:
        self._inputs.update(batch.inputs)
        self._warnings.update(dict.fromkeys(batch.tasks.values(), batch.warnings))
        with batch.folder:
            if batch.error:
                self._errors.update(dict.fromkeys(batch.tasks.values(), batch.error))
                return
            for slot in all_slots():
                if (path := slots.path_of(slot)) in batch.tasks:
                    self._held[batch.next_file(path).replace(path)] = batch.tasks[path]
                    slots.read_again(slot)

    def retry(self) -> None:
        self._errors.clear()

    def close(self) -> None:
        """Forget all plans and inputs, and delete the slots' files."""
        self.plans, self.wanted = [], {}
        self._keep_only(())
        self._sweep(())

    def _sync_node(self, plan: NodePlan) -> None:
        tasks = {}
        if not plan.error:
            for slot, task in zip(
                provide_slots(plan.node, len(plan.tasks)), plan.tasks, strict=True
            ):
                slots.attach(slot)
                self._held.setdefault(slots.path_of(slot), None)
                if task:
                    tasks[slots.path_of(slot)] = task
                    plan.error = plan.error or self._errors.get(task, "")
                    plan.warnings += self._warnings.get(task, ())
        if not plan.error:
            self.wanted |= tasks
        for slot in slots_of(plan.node.node_tree):
            if (path := slots.path_of(slot)) not in self.wanted and self._held.get(path):
                self._held[path] = None
                slots.clear(path)
                slots.read_again(slot)
        messages = [plan.error] if plan.error else [*plan.warnings, plan.skipped]
        status.show(plan.node, messages, denoised=not (plan.error or plan.skipped))

    def _missing_passes(self) -> list[RenderPass]:
        passes = dict.fromkeys(each for task in self.waiting.values() for each in task.passes)
        return [each for each in passes if each not in self._inputs]

    def _due(self, traced: Container[str] | None) -> dict[Path, Task]:
        def kind(task: Task) -> object:
            return task.shared, getattr(task.color, "scene", None)

        ready = {
            path: task
            for path, task in self.waiting.items()
            if all(p in self._inputs and (traced is None or p.scene in traced) for p in task.passes)
        }
        first = min(ready.values(), key=lambda task: task.shared.depth, default=None)
        return {path: task for path, task in ready.items() if first and kind(task) == kind(first)}

    def _start(self, scene: Any, tasks: dict[Path, Task], preview: bool) -> Batch:
        for task in tasks.values():
            for source in (each for each in task.sources if isinstance(each, FilePass)):
                self._follow_file(source)
        return Batch(scene, tasks, self._inputs, preview)

    def _follow_file(self, source: FilePass) -> None:
        """Reload an image whose file has changed, or its old pixels would not fit the signature."""
        if self._file_versions.get(source.image) != (source.path, source.modified):
            self._file_versions[source.image] = source.path, source.modified
            for image in bpy.data.images:
                if image.session_uid == source.image:
                    slots.read_again(image)

    def _keep_only(self, tasks: Iterable[Task]) -> None:
        kept = set(tasks)
        sources = {each for task in kept for each in (*task.sources, *task.passes)}
        self._inputs = {key: each for key, each in self._inputs.items() if key in sources}
        self._errors = {key: each for key, each in self._errors.items() if key in kept}
        self._warnings = {key: each for key, each in self._warnings.items() if key in kept}

    def _sweep(self, in_use: Container[Path]) -> None:
        for path in [path for path in self._held if path not in in_use]:
            del self._held[path]
            path.unlink(missing_ok=True)
