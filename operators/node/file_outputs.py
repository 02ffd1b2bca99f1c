"""Giving the record to the denoised files that File Output nodes write.

Blender gives those files none of the render's own metadata, and does not say where they went. So
the add-on looks which of a node's possible files have changed, and adds the record afterwards.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import bpy

from ...denoise_core.errors import QuellError
from ...denoise_core.passes import names
from .. import main_thread
from ..cycles.compositor import effects_of, running_nodes
from ..cycles.render import Render, Step
from ..overrides import overridden
from .group import is_quell_node
from .in_editor import node_cache
from .links import Instance, Links, Origin, is_linked, outputs_of

Fields = Mapping[str, str]
"""Metadata that includes Quell's record."""

_SUFFIXES = {"OPEN_EXR": ".exr", "OPEN_EXR_MULTILAYER": ".exr", "PNG": ".png", "JPEG": ".jpg"}
_DRAWN = "Freestyle", "GreasePencil", "Grease Pencil"


@dataclass(frozen=True)
class _Output:
    """One picture or one multilayer file of a node."""

    paths: set[Path]
    """The paths it may get. Its number and suffixes depend on Blender's version and the render."""
    inputs: dict[str, Origin]
    """Where each of its passes comes from, by the name of the pass."""


class FileOutputs(Step):
    def __init__(self, render: Render) -> None:
        super().__init__(render)
        self._before: dict[Path, object] = {}

    def begin_frame(self) -> None:
        self.render.metadata.clear()
        self._before = {}
        self._look()

    def finish_scene(self, engine: Any, scene: Any) -> None:
        self._look()  # A path may name the camera, which a marker has switched by now.

    def end_frame(self) -> None:
        if self.render.stopped or not self._before:
            return
        for path, fields, clean, noisy in main_thread.call(lambda: list(self._denoised_files())):
            from ...denoise_core.files.add_record import add_record

            try:
                add_record(path.resolve(), fields, clean, noisy)
            except QuellError as error:
                self.render.warn(f"A File Output node's file gets no record. {error}")

    def _look(self) -> None:
        scene = self.render.scene

        def paths() -> list[Path]:
            return [path for each in _outputs(scene, Links()) for path in each.paths]

        if any(node.type == "OUTPUT_FILE" for node in running_nodes(scene)):
            self._before = {path: _state(path) for path in main_thread.call(paths)}

    def _denoised_files(self) -> Iterator[tuple[Path, Fields, list[str], list[str]]]:
        """Yield each written file with denoised passes: path, fields, clean and noisy passes."""
        links = Links()
        outputs = list(_outputs(self.render.scene, links))
        writers = Counter(path for each in outputs for path in each.paths)
        for output in outputs:
            written = [
                path
                for path in output.paths & self._before.keys()
                if writers[path] == 1 and _state(path) not in (None, self._before[path])
            ]
            sources = {
                name: list(self._sources(links, origin))
                for name, origin in output.inputs.items()
                if written
            }
            noisy = [name for name, found in sources.items() if None in found]
            clean = {name: found[0] for name, found in sources.items() if found and all(found)}
            if fields := next(iter(clean.values()), None):
                yield from ((path, fields, list(clean), noisy) for path in written)

    def _sources(self, links: Links, start: Origin) -> Iterator[Fields | None]:
        """Yield the fields of each picture that feeds a socket, or None if it may be noisy."""
        pending, seen = [start], set()
        while pending:
            origin = pending.pop()
            if origin in seen or not is_linked(origin):
                continue
            seen.add(origin)
            node, name = origin.socket.node, origin.socket.identifier
            if origin.is_render:
                scene = self.render.scene
                yield self._of_pass(scene, scene.view_layers[0].name, "Image")
            elif node.type == "R_LAYERS":
                if not (names.holds_no_light(name) or name in _DRAWN):
                    yield self._of_pass(node.scene, node.layer, name)
            elif is_quell_node(node) and not node.mute:
                yield self._of_node(links, origin.instance)
            elif node.type in {"IMAGE", "MOVIECLIP"}:
                yield None
            elif not origin.is_effect_input:
                pending += links.inputs_of(origin.instance)

    def _of_pass(self, scene: Any, layer: str, output: str) -> Fields | None:
        from ...denoise_core.files.record import replaced_in

        fields = self.render.metadata.get(scene, {})
        lead = f"{layer}.{'Combined' if output == 'Image' else output}."
        # In stereo, the view's name follows that of the pass.
        is_clean = any(f"{name}.".startswith(lead) for name in replaced_in(fields))
        return _ours(fields) if is_clean else None

    def _of_node(self, links: Links, instance: Instance) -> Fields | None:
        from ...denoise_core.files.record import record_of_a_render
        from .sources import value_of

        cache, scene = node_cache(), self.render.scene
        cache.sync(scene, preview=False)
        plans = (each for each in cache.plans if each.node == instance.node)
        tasks = [task for plan in plans if not (plan.error or plan.skipped) for task in plan.tasks]
        given = links.follow(instance.node.inputs["Strength"], instance.path)
        is_set = not is_linked(given) or given.is_effect_input or given.socket.node.type == "VALUE"
        value = value_of(given) if is_set else None
        strength = min(value, 1.0) if isinstance(value, float) else 1.0
        first = next(filter(None, tasks), None)
        if not first or strength <= 0 or set(tasks) & set(cache.waiting.values()):
            return None
        options = replace(first.shared.options, strength=strength)
        return _ours(self.render.metadata.get(scene, {})) | record_of_a_render(options, (), {})


def _ours(fields: Fields) -> dict[str, str]:
    return {
        name: text
        for name, text in fields.items()
        if name.startswith("quell/") or name.endswith(".samples")
    }


def _outputs(scene: Any, links: Links) -> Iterator[_Output]:
    for each in outputs_of(effects_of(scene)):
        if (node := each.node).type != "OUTPUT_FILE":
            continue
        origins = [links.follow(socket, each.path) for socket in node.inputs]
        is_multilayer = node.format.file_format == "OPEN_EXR_MULTILAYER"
        if bpy.app.version >= (5, 0):
            lead = _in_folder(node.directory, node.file_name)
            slots = [(s.name, s.override_node_format and s.format) for s in node.file_output_items]
        elif is_multilayer:
            lead, slots = node.base_path, [(slot.name, None) for slot in node.layer_slots]
        else:
            lead = _in_folder(node.base_path, "")
            slots = [(s.path, not s.use_node_format and s.format) for s in node.file_slots]
        if is_multilayer:
            inputs = {name: origin for (name, _), origin in zip(slots, origins, strict=False)}
            yield _Output(_paths(scene, node, lead, node.format), inputs)
        else:
            for (name, own), origin in zip(slots, origins, strict=False):
                yield _Output(
                    _paths(scene, node, lead + name, own or node.format), {"RGBA": origin}
                )


def _in_folder(folder: str, name: str) -> str:
    return folder + "/" * (folder[-1:] not in "/\\") + name


def _paths(scene: Any, node: Any, text: str, image_format: Any) -> set[Path]:
    suffix, frame = _SUFFIXES.get(image_format.file_format), scene.frame_current
    if not suffix:
        return set()
    text = bpy.path.abspath(_expanded(scene, text.replace("{node_name}", node.name)))

    def number(digits: int) -> str:
        return f"{frame:0{digits + (frame < 0)}d}"

    numbered, count = re.subn(r"#+(?=[^#/\\]*$)", lambda marks: number(len(marks[0])), text)
    stems = [numbered] if count else [text, text + number(4)]
    files = {Path(stem + end) for stem in stems for end in ("", suffix)}
    # Blender replaces the suffix of another format.
    known: Any = bpy.path.extensions_image  # type: ignore[attr-defined]
    files |= {path.with_suffix(suffix) for path in files if path.suffix.lower() in known}
    views = [view.file_suffix for view in scene.render.views if scene.render.use_multiview]
    return files | {path.parent / (path.stem + v + path.suffix) for path in files for v in views}


def _expanded(scene: Any, text: str) -> str:
    """Fill in templates such as `{blend_name}`, which Blender does only for the scene's output."""
    if "{" not in text:
        return text
    with overridden(scene.render, filepath=f"{text}_/#"):
        return str(Path(scene.render.frame_path()).parent)[:-1]


def _state(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return None
    return (status.st_size, status.st_mtime_ns, status.st_ino) if path.is_file() else None


steps = (FileOutputs,)
