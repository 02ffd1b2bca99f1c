"""What Quell draws over the render: the picture to compare with, and lines of text.

Python cannot choose the pass that the editor shows, and another image would lose the zoom. Drawing
over the picture leaves all that as the artist has it.
"""

# The stubs lack the arguments of the `gpu` module's constructors.
# mypy: disable-error-code="call-arg"

from functools import cache, partial
from pathlib import Path
from typing import Any

import blf
import bpy
import gpu

from ..operators import session
from ..operators.background import redraw
from ..operators.cycles.history import history
from ..operators.render import compare
from .layout import wrapped

_TEXT_ROW = 20
_handles: list[Any] = []


class Textures:
    """For each Image Editor: the picture that it last asked for, and its caption and texture."""

    def __init__(self) -> None:
        self.requests: dict[int, object] = {}
        self.made: dict[int, Any] = {}
        self.uploaded: dict[int, Any] = {}

    def of(self, context: Any) -> tuple[str, Any]:
        scene, space, pictures = context.scene, context.space_data, compare.before_pictures()
        request = pictures.request(scene, space, context.window_manager.quell_compare.against)
        editor = space.as_pointer()
        if self.requests.get(editor) != request:
            self.requests[editor] = request
            bpy.app.timers.register(partial(self._make, editor, scene, request))
        if before := self.made.pop(editor, None):
            self.uploaded[editor] = before.caption, _texture(before.pixels)
        return self.uploaded.get(editor, ("...", None))

    def _make(self, editor: int, scene: Any, request: Any) -> None:
        if self.requests[editor] == request:
            self.made[editor] = compare.before_pictures().make(scene, request)
            redraw("IMAGE_EDITOR")


def to_region(region: Any, u: float, v: float) -> tuple[float, float]:
    """Convert a position from 0 to 1 across the picture into the region's pixels.

    Blender's own `view_to_region` would round it to whole pixels.
    """
    (left, bottom), size = region.view2d.region_to_view(0, 0), 1000
    right, top = region.view2d.region_to_view(size, size)
    # Add half a pixel, since `region_to_view` gives the positions of the pixels' centres.
    return (u - left) / (right - left) * size + 0.5, (v - bottom) / (top - bottom) * size + 0.5


def _is_idle_render(context: Any) -> bool:
    return compare.shows_render(context) and not bpy.app.is_job_running("RENDER")  # type: ignore[func-returns-value]


def _draw_before() -> None:
    context: Any = bpy.context
    settings = context.window_manager.quell_compare
    if settings.show != "AFTER" and _is_idle_render(context):
        _, texture = session.per_file(Textures).of(context)
        if texture:
            _draw_picture(context, texture, settings.wipe if settings.show == "WIPE" else None)


def _draw_text() -> None:
    context: Any = bpy.context
    if not _is_idle_render(context):
        return
    slot, show = history().slot(context.scene), context.window_manager.quell_compare.show
    lines = [slot.statistics, *(f"Quell: {warning}" for warning in slot.warnings)]
    lines = lines if context.space_data.overlay.show_overlays else []
    if show != "AFTER":
        caption, texture = session.per_file(Textures).of(context)
        lines.insert(1, f"Left: {caption}" if texture and show == "WIPE" else caption)
    _draw_lines(context, lines)


def _texture(pixels: Any) -> Any:
    if pixels is None:
        return None
    data = gpu.types.Buffer("FLOAT", pixels.size, pixels.ravel())
    return gpu.types.GPUTexture(pixels.shape[1::-1], format="RGBA16F", data=data)


@cache
def _shader() -> Any:
    info: Any = gpu.types.GPUShaderCreateInfo()
    between: Any = gpu.types.GPUStageInterfaceInfo("quell_before")
    between.smooth("VEC2", "place")
    info.vertex_in(0, "VEC2", "pos")
    info.vertex_out(between)
    info.push_constant("VEC2", "region")
    for name in ("frame", "light", "dark"):
        info.push_constant("VEC4", name)
    for name in ("wipe", "check_size"):
        info.push_constant("FLOAT", name)
    info.sampler(0, "FLOAT_2D", "before")
    info.fragment_out(0, "VEC4", "color")
    info.vertex_source(Path(__file__).with_name("overlay.vert").read_text("ascii"))
    info.fragment_source(Path(__file__).with_name("overlay.frag").read_text("ascii"))
    return gpu.shader.create_from_info(info)


def _draw_picture(context: Any, texture: Any, wipe: float | None) -> None:
    from gpu_extras.batch import batch_for_shader

    (left, bottom), (right, top) = (to_region(context.region, *uv) for uv in ((0, 0), (1, 1)))
    theme, shader = context.preferences.themes[0].user_interface, _shader()
    shader.bind()
    shader.uniform_sampler("before", texture)
    shader.uniform_float("region", (context.region.width, context.region.height))
    shader.uniform_float("frame", (left, bottom, right - left, top - bottom))
    shader.uniform_float("wipe", right + 9 if wipe is None else left + wipe * (right - left))
    shader.uniform_float("light", (*theme.transparent_checker_primary, 1))
    shader.uniform_float("dark", (*theme.transparent_checker_secondary, 1))
    scale = context.preferences.system.pixel_size
    shader.uniform_float("check_size", theme.transparent_checker_size * scale)
    corners = [(left, bottom), (right, bottom), (left, top), (right, top)]
    batch: Any = batch_for_shader(shader, "TRI_STRIP", {"pos": corners})
    batch.draw(shader)


def _draw_lines(context: Any, lines: list[str]) -> None:
    """Draw lines of text from the top of the editor, where Blender puts a render's statistics."""
    from gpu_extras.batch import batch_for_shader

    region, scale = context.region, context.preferences.system.ui_scale
    shader: Any = gpu.shader.from_builtin("UNIFORM_COLOR")
    tools = [each for each in context.area.regions if each.type in {"TOOLS", "TOOL_HEADER"}]
    left = sum(each.width for each in tools if each.type == "TOOLS")
    top = region.height - sum(each.height - 1 for each in tools if each.type == "TOOL_HEADER")
    sidebar = sum(each.width for each in context.area.regions if each.type == "UI")
    width = region.width - left - sidebar - 24 * scale
    # An empty line leaves a row free for the statistics that Blender draws itself.
    lines = [part for line in lines for part in wrapped(line, width) or [""]]
    blf.color(0, 1, 1, 1, 1)
    for row, line in enumerate(lines):
        if not line:
            continue
        low, high = (top - _TEXT_ROW * scale * edge for edge in (row + 1, row))
        corners = [(0, low), (region.width, low), (0, high), (region.width, high)]
        gpu.state.blend_set("ALPHA")
        shader.uniform_float("color", (0, 0, 0, 0.25))
        batch_for_shader(shader, "TRI_STRIP", {"pos": corners}).draw(shader)
        gpu.state.blend_set("NONE")
        blf.position(0, left + 12 * scale, low + 6 * scale, 0)
        blf.draw(0, line)


def register() -> None:
    # The picture goes under Blender's gizmos and text.
    for draw, stage in ((_draw_before, "POST_VIEW"), (_draw_text, "POST_PIXEL")):
        _handles.append(bpy.types.SpaceImageEditor.draw_handler_add(draw, (), "WINDOW", stage))


def unregister() -> None:
    while _handles:
        bpy.types.SpaceImageEditor.draw_handler_remove(_handles.pop(), "WINDOW")
    _shader.cache_clear()
