"""Run by a Blender that fills a virtual screen: what the flip and the wipe put on the screen."""

import runpy
from importlib import import_module
from pathlib import Path

import bpy
import numpy as np

ADDON = "bl_ext.user_default.quell"
running = import_module(f"{ADDON}.operators.background").running
history = import_module(f"{ADDON}.operators.cycles.history").history
to_region = import_module(f"{ADDON}.ui.overlay").to_region


def frame_buffer():
    """Rows bottom-up. Xvfb keeps it in a file, where it comes after a header."""
    stored = Path("Xvfb_screen0").read_bytes()
    width, height = np.frombuffer(stored, ">u4", 2, 16).tolist()
    return np.frombuffer(stored[-4 * width * height :], np.uint8).reshape(height, width, 4)[::-1]


def steps():
    scene, manager = bpy.context.scene, bpy.context.window_manager
    window, compare = manager.windows[0], manager.quell_compare
    area = next(each for each in window.screen.areas if each.type == "VIEW_3D")
    area.type = "IMAGE_EDITOR"
    editor, region = area.spaces.active, next(r for r in area.regions if r.type == "WINDOW")

    def call(operator, how="EXEC_DEFAULT", **arguments):
        with bpy.context.temp_override(window=window, area=area, region=region):
            operator(how, **arguments)
        yield
        while bpy.app.is_job_running("RENDER") or running:
            yield

    def screen():
        """Inside the picture's frame."""
        area.tag_redraw()
        yield from range(5)
        (left, bottom), (right, top) = (
            map(round, to_region(region, *uv)) for uv in ((0, 0), (1, 1))
        )
        pixels = frame_buffer()[region.y :, region.x :, :3]
        return pixels[bottom + 2 : top - 2, left + 2 : right - 2].astype(int)

    def agree(one, other):
        return np.mean(np.abs(one - other).max(axis=2) > 2) < 0.02

    if bpy.app.version >= (5, 0):
        yield from call(bpy.ops.wm.set_working_color_space, working_space="ACEScg")
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 1, False
    scene.render.resolution_x, scene.render.resolution_y = 64, 48
    scene.quell.quality = scene.quell.prefilter = "fast"
    scene.view_settings.exposure, bpy.data.lights["Light"].color = 1, (1, 0.2, 0.1)
    bpy.data.lights["Light"].shadow_soft_size = 3
    bpy.ops.mesh.primitive_plane_add(size=30, location=(0, 0, -1))
    scene.view_layers.new("Second").material_override = bpy.data.materials.new("Blue")
    bpy.data.materials["Blue"].node_tree.nodes["Principled BSDF"].inputs[0].default_value = (
        0,
        0,
        1,
        1,
    )
    scene.view_layers["Second"].use_pass_ambient_occlusion = True
    scene.view_layers["Second"].quell.passes = "all"
    yield from call(bpy.ops.render.render, "INVOKE_DEFAULT")
    editor.image = bpy.data.images["Render Result"]
    yield from range(2)
    yield from call(bpy.ops.image.view_zoom_ratio, ratio=4)
    zoom, noisy = editor.zoom[:], (yield from screen())

    yield from call(bpy.ops.quell.denoise_render, "INVOKE_DEFAULT")
    clean = yield from screen()
    assert not agree(clean, noisy)
    line = history().slot(scene).statistics
    assert [each.partition(":")[0] for each in line.split(" | ")] == ["Frame", "Time", "Peak"]

    yield from call(bpy.ops.quell.flip_render)
    assert agree((yield from screen()), noisy)
    assert (editor.zoom[:], editor.image.type) == (zoom, "RENDER_RESULT")

    compare.show = "WIPE"
    yield from screen()
    (middle, _), (quarter, _) = to_region(region, 0.5, 0), to_region(region, 0.25, 0)
    for kind, value, x in (
        *[("MOUSEMOVE", "NOTHING", middle + nudge) for nudge in (1, 0)],
        ("LEFTMOUSE", "PRESS", middle),
        *[("MOUSEMOVE", "NOTHING", quarter + nudge) for nudge in (9, 0)],
        ("LEFTMOUSE", "RELEASE", quarter),
        ("MOUSEMOVE", "NOTHING", 99),
    ):
        window.event_simulate(kind, value, x=region.x + round(x), y=region.y + region.height // 2)
        yield from range(2)
    assert abs(compare.wipe - 0.25) < 0.01, compare.wipe
    wiped = yield from screen()
    assert agree(wiped[:, :40], noisy[:, :40])
    assert agree(wiped[:, 90:], clean[:, 90:])

    compare.show, scene.quell.strength = "BEFORE", 0.1
    yield from call(bpy.ops.quell.keep_result)
    yield from call(bpy.ops.quell.denoise_render, "INVOKE_DEFAULT")
    assert agree((yield from screen()), clean)

    # At no strength, each pass of each layer is its own noisy picture.
    compare.against, scene.quell.strength = "NOISY", 0
    yield from call(bpy.ops.quell.denoise_render, "INVOKE_DEFAULT")
    seen = [noisy]
    for from_the_right in MENUS:
        x, y = area.x + area.width - from_the_right, area.y + area.height - 13
        for kind, value in (("MOUSEMOVE", "NOTHING"),) * 2 + (("WHEELDOWNMOUSE", "PRESS"),):
            window.event_simulate(kind, value, x=x, y=y, ctrl=kind != "MOUSEMOVE")
            yield from range(2)
        compare.show = "AFTER"
        seen.append((yield from screen()))
        assert not agree(seen[-1], seen[-2])
        compare.show = "BEFORE"
        assert agree((yield from screen()), seen[-1])
    assert (editor.image_user.multilayer_layer, editor.image_user.multilayer_pass) == (1, 1)


MENUS = (180, 90)
"""How far the layer's and the pass's menu are from the end of the header."""

runpy.run_path(str(Path(__file__).with_name("stepping.py")))["run"](steps())
