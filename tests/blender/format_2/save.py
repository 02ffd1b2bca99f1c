"""How these files were saved: `python save.py CHECKOUT`, with commit 670ad99 built in CHECKOUT."""

import os
import subprocess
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
from support import nodes, scenes  # noqa: E402

name = "blender-{}.{}".format(*bpy.app.version)
bpy.ops.preferences.addon_enable(module="bl_ext.user_default.quell")
scene = scenes.fresh_scene(24, 16)
scene.render.image_settings.exr_codec = "ZIP"
scene.render.use_stamp_filename = False
scene.quell.quality = scene.quell.prefilter = "fast"
scene.view_layers[0].use_pass_diffuse_direct = True
scene.view_layers[0].use_pass_diffuse_color = True
scene.view_layers[0].cycles.denoising_store_passes = True
scene.quell.passes = "all"
noisy = Path(user.name, "noisy.exr")
for scene.quell.enabled, path in ((False, noisy), (True, HERE / f"{name}.exr")):
    bpy.ops.render.render()
    scenes.saved_render(scene, path)
if bpy.app.version < (5, 0):
    flags = "--quality=fast", "--prefilter=fast", "--passes=all", "-o", HERE / "command.exr"
    command = sys.executable, "-m", "denoise_core", "denoise", noisy, *flags
    subprocess.run(command, cwd=released, check=True)

settings = {"quality": "balanced", "strength": 0.75, "grain": 0.25, "negative": "keep"}
settings |= {"wrap": "x", "alpha": "denoise", "mattes": "denoise", "temporal": 1}
for key, value in (settings | {"subpixels": 2, "save_extra_passes": False}).items():
    setattr(scene.quell, key, value)
scene.view_layers.new("Named").quell.passes = "Combined"
scene.view_layers.new("Left Alone").quell.enabled = False
tree, layers, output = scenes.compositor(scene)
node = nodes.add_node(tree, layers.outputs["Noisy Image"], guides=layers)
node.quell_prefilter, node.inputs["Strength"].default_value = "none", 0.5
tree.links.new(node.outputs[0], output)
bpy.data.scenes.new("Defaults").quell.enabled = True
bpy.data.scenes.new("Off").quell.quality = "fast"

# Blender stores where a file was saved, and where its default material came from.
bpy.data.materials.remove(bpy.data.materials["Material"])
saved = Path(user.name, f"{name}.blend")
scene.render.filepath = "//frame_"
bpy.ops.wm.save_as_mainfile(filepath=str(saved), compress=True)
(HERE / saved.name).write_bytes(saved.read_bytes())
