"""Run by a Blender with a window, which it keeps drawing the render while Quell traces ahead."""

import runpy
from pathlib import Path

import bpy


def steps():
    scene, window = bpy.context.scene, bpy.context.window_manager.windows[0]
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 4, False
    scene.render.resolution_x, scene.render.resolution_y = 64, 48
    scene.frame_end = 3
    scene.view_layers.new("Second")
    scene.quell.quality = scene.quell.prefilter = "fast"
    scene.quell.enabled, scene.quell.temporal = True, 2
    area = next(each for each in window.screen.areas if each.type == "VIEW_3D")
    area.type = "IMAGE_EDITOR"
    bpy.app.timers.register(lambda: area.tag_redraw() or 0.0)

    for subpixels in 1, 2:
        scene.quell.subpixels, scene.render.filepath = subpixels, f"{Path.cwd()}/{subpixels}_"
        with bpy.context.temp_override(window=window, area=area):
            bpy.ops.render.render("INVOKE_DEFAULT", animation=True)
        area.spaces.active.image = bpy.data.images["Render Result"]
        yield
        while bpy.app.is_job_running("RENDER"):
            yield
        assert len(list(Path.cwd().glob(f"{subpixels}_*.png"))) == 3

    def rendering(operator, **settings):
        with bpy.context.temp_override(window=window, area=area):
            operator("INVOKE_DEFAULT", **settings)
        yield
        while bpy.app.is_job_running("RENDER"):
            yield

    scene.quell.temporal, scene.quell.stage, scene.frame_end = 1, "trace", 1
    scene.render.filepath = output = f"{Path.cwd()}/staged/"
    yield from rendering(bpy.ops.render.render)
    assert not Path(output).exists()
    yield from rendering(bpy.ops.render.render, animation=True)
    assert len(list(Path(output).rglob("*.*"))) == len(list(Path(output).glob("traces/*"))) == 6
    yield from rendering(bpy.ops.quell.finish_shot)
    assert Path(output, "0001.png").exists()
    assert (scene.render.filepath, scene.render.image_settings.file_format) == (output, "PNG")


runpy.run_path(str(Path(__file__).with_name("stepping.py")))["run"](steps())
