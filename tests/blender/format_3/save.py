"""How these files were saved: `python save.py CHECKOUT`, with commit 9f55ad9 built in CHECKOUT."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

HERE, released = Path(__file__).resolve().parent, Path(sys.argv[1]).resolve()
user = tempfile.TemporaryDirectory()
os.environ["BLENDER_USER_RESOURCES"] = user.name
(repository := Path(user.name, "extensions", "user_default")).mkdir(parents=True)
(repository / "quell").symlink_to(released)
sys.path[:0] = str(released), str(released / "tests")

import bpy  # noqa: E402 (it looks for its user folder on import)
from support import scenes  # noqa: E402

bpy.ops.preferences.addon_enable(module="bl_ext.user_default.quell")
scene = scenes.fresh_scene(16, 12)
scene.view_layers.new("viewlayer")  # Its name differs from the first layer's only in case.
scene.view_layers[1].use = False
scene.cycles.samples, scene.frame_end, scene.render.use_stamp_filename = 8, 1, False
scene.quell.quality = scene.quell.prefilter = "fast"
scene.quell.enabled, scene.quell.temporal = True, 1
scene.quell.traces, scene.render.filepath = "//traces/", "//out/frame_"

# Blender stores where a file was saved, and where its default material came from.
bpy.data.materials.remove(bpy.data.materials["Material"])
(shot := Path(user.name, "shot")).mkdir()
bpy.ops.wm.save_as_mainfile(filepath=str(shot / "shot.blend"), compress=True)
bpy.ops.quell.trace_shot()
bpy.ops.quell.finish_shot()
(shot / "out").rename(shot / "finished")
shutil.copytree(shot, HERE, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
bpy.ops.preferences.addon_disable(module="bl_ext.user_default.quell")
