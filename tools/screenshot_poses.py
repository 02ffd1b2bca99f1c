"""Arranges Blender's window for each screenshot. screenshots.py runs this script in Blender 5."""

import os
import traceback
from collections.abc import Iterator
from importlib import import_module
from typing import Any

import bpy

ADDON = "bl_ext.user_default.quell"
Steps = Iterator[None]
"""A sequence of interface actions. Blender redraws at each `yield`."""

context: Any = bpy.context
ops: Any = bpy.ops
window, scene = context.window_manager.windows[0], context.scene


def picture(name: str, area: Any, top: int = 0, height: int | None = None) -> Steps:
    area.tag_redraw()
    yield
    yield
    top += window.height - area.y - area.height
    box = area.x, top, area.x + area.width, top + (height or area.height)
    print("PICTURE", name, os.environ["DISPLAY"], *box, flush=True)
    input()


def click(area: Any, top: int) -> Steps:
    """Click a panel's header, `top` pixels below the top of the area."""
    place = {"x": area.x + 100, "y": area.y + area.height - top}
    for event in ("MOUSEMOVE", "NOTHING"), ("LEFTMOUSE", "PRESS"), ("LEFTMOUSE", "RELEASE"):
        window.event_simulate(*event, **place)
        yield


def inside(area: Any, kind: str = "WINDOW") -> Any:
    return context.temp_override(window=window, area=area, region=region(area, kind))


def region(area: Any, kind: str) -> Any:
    return next(each for each in area.regions if each.type == kind)


def area_of(kind: str) -> Any:
    return next(each for each in window.screen.areas if each.type == kind)


def panel() -> Steps:
    scene.quell.every_render, scene.quell.temporal, scene.cycles.samples = True, 2, 64
    area = area_of("PROPERTIES")
    area.spaces.active.context = "RENDER"
    yield from picture("panel", area, top=292, height=450)
    yield from click(area, 697)
    with inside(area):
        ops.view2d.scroll_down()
    yield from picture("farm", area, top=645, height=162)
    scene.quell.enabled = scene.cycles.use_denoising = False
    scene.quell.temporal, scene.cycles.samples = 0, 4
    area.spaces.active.context = "VIEW_LAYER"
    for _ in range(3):
        yield
        with inside(area):
            ops.view2d.scroll_down(page=True)
    yield from picture("view-layer", area, top=area.height - 130, height=130)


def image_editor(area: Any) -> Steps:
    with inside(area):
        ops.render.render()
        ops.quell.denoise_render()
    area.ui_type = "IMAGE_EDITOR"
    area.spaces.active.image = bpy.data.images["Render Result"]
    area.spaces.active.show_region_ui = True
    yield
    yield
    region(area, "UI").active_panel_category = "Quell"
    context.window_manager.quell_compare.show = "WIPE"
    yield
    yield
    yield from picture("image-editor", area)


def node(area: Any) -> Steps:
    area.ui_type = "CompositorNodeTree"
    area.spaces.active.show_region_ui = False
    with inside(area):
        ops.quell.add_node()
    yield
    yield
    area.spaces.active.show_region_asset_shelf = False
    yield
    with inside(area):
        ops.node.view_all()
    updates = import_module(f"{ADDON}.operators.node.in_editor").EditorUpdates
    while import_module(f"{ADDON}.operators.session").per_file(updates).running:
        yield
    yield from picture("node", area)


def preferences(area: Any) -> Steps:
    area.ui_type = "PREFERENCES"
    context.preferences.active_section = "ADDONS"
    context.window_manager.addon_search = "Quell"
    ops.preferences.addon_expand(module=ADDON)
    while import_module(f"{ADDON}.operators.settings.machine").survey() is None:
        yield
    yield from picture("preferences", area)


def split(direction: str, factor: float) -> Steps:
    """Split the 3D viewport, and make the smaller part an Info editor, which is quick to draw."""
    old = set(window.screen.areas)
    with inside(area := area_of("VIEW_3D")):
        ops.screen.area_split(direction=direction, factor=factor)
    yield
    parts = [area, *(set(window.screen.areas) - old)]
    min(parts, key=lambda part: part.width * part.height).ui_type = "INFO"


def poses() -> Steps:
    yield from split("VERTICAL", 0.57)
    yield from split("HORIZONTAL", 0.76)
    yield from panel()
    area = area_of("VIEW_3D")
    yield from preferences(area)
    area.ui_type = "VIEW_3D"
    yield from split("HORIZONTAL", 0.79)
    area = area_of("VIEW_3D")
    yield from image_editor(area)
    scene.view_layers[0].cycles.denoising_store_passes = True
    yield from node(area)


def tick(steps: Steps = poses()) -> float:  # noqa: B008
    try:
        next(steps)
    except StopIteration:
        os._exit(0)
    except Exception:
        traceback.print_exc()
        os._exit(1)
    return 0.5


context.preferences.view.show_splash = False
context.preferences.view.smooth_view = 0
ops.preferences.addon_enable(module=ADDON)
scene.render.engine, scene.render.resolution_x, scene.render.resolution_y = "CYCLES", 560, 360
scene.cycles.samples, scene.cycles.use_denoising = 4, False
bpy.data.objects.remove(bpy.data.objects["Cube"])
scene.objects["Light"].data.shadow_soft_size = 2
ops.mesh.primitive_plane_add(size=60, location=(0, 0, -1.4))
ops.mesh.primitive_monkey_add(size=3.2, rotation=(0, 0, 0.5))
bpy.app.timers.register(tick)
