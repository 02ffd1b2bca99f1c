"""Whatever people do to a shot between its stages, finishing writes no old frame as a new one.

QUELL_TEST_HISTORIES is the number of histories to draw.
"""

import os
import random
import shutil

import bpy
import numpy as np
import pytest
from support import renders, scenes
from support.stages import ages, make_a_shot, run

FRAMES = range(1, 5)
EDITS = {
    "lamp": lambda n: setattr(bpy.data.lights["Light"], "color", (1, 0.5**n, 0.3**n)),
    "lens": lambda n: setattr(bpy.data.cameras[0], "lens", 50 - 10 * n),
    "cube": lambda n: setattr(bpy.data.meshes["Cube"].vertices[0].co, "z", 1 + n),
    "time": lambda n: setattr(bpy.context.scene.render, "frame_map_new", 100 + 50 * n),
    "samples": lambda n: setattr(bpy.context.scene.cycles, "samples", 4 + n),
}


class Farm:
    """The shot on disk, and what should be true of it."""

    def __init__(self, scene, folder, generator):
        self.root, self.folder, self.random = folder, folder / "0", generator
        make_a_shot(scene, self.folder)
        scene.render.resolution_x, scene.render.resolution_y = 24, 16
        scene.quell.traces, scene.render.filepath = "//traces/", "//out/frame_"
        self.edits = dict.fromkeys(EDITS, 0)
        self.wholes = {}
        self.is_traced = False
        self.retaken = {}
        """By the state in which a retake was asked for, its frames."""
        self.folder.mkdir()
        self.save_as()

    scene = property(lambda self: bpy.context.scene)
    state = property(lambda self: tuple(self.edits.values()))

    def whole(self):
        if self.state not in self.wholes:
            self.scene.render.filepath = str(self.root / f"whole{self.state}/frame_")
            run(self.scene, "whole")
            self.scene.render.filepath = "//out/frame_"
            self.wholes[self.state] = renders.frames_in(self.root / f"whole{self.state}")
        return self.wholes[self.state]

    def some_frames(self):
        return sorted(self.random.choices(FRAMES, k=2))

    def edit(self):
        self.whole()
        name = self.random.choice([*EDITS])
        self.edits[name] = 1 - self.edits[name]
        EDITS[name](self.edits[name])
        self.is_traced = False

    def change_nothing_that_cycles_sees(self):
        self.scene.frame_set(self.random.choice(FRAMES))
        self.scene.view_settings.exposure += 0.1
        bpy.ops.object.select_all(action="INVERT")
        scenes.compositor(self.scene)

    def toggle_overwrite(self):
        self.scene.render.use_overwrite ^= True
        self.scene.render.use_placeholder = self.random.random() < 0.5

    def save_as(self):
        bpy.ops.wm.save_as_mainfile(filepath=str(self.folder / f"{self.random.choice('ab')}.blend"))

    def reopen_in_another_folder(self):
        bpy.ops.wm.save_mainfile()
        name = bpy.path.basename(bpy.data.filepath)
        self.folder = self.folder.rename(self.root / f"{self.folder.name}0")
        bpy.ops.wm.open_mainfile(filepath=str(self.folder / name))

    def trace_all(self):
        run(self.scene, "trace")
        self.is_traced = True

    def trace_some_and_stop(self):
        run(self.scene, "trace", *self.some_frames())

    def retake(self):
        first, last = self.some_frames()
        bpy.ops.quell.retake_frames(first=first, last=last)
        self.retaken.setdefault(self.state, set()).update(range(first, last + 1))

    def harm_a_trace_file(self):
        if files := sorted(self.folder.glob("traces/*.exr")):
            path, self.is_traced = self.random.choice(files), False
            path.write_bytes(path.read_bytes()[: self.random.choice([0, 900, -200])])

    def delete_a_trace_file(self):
        if files := sorted(self.folder.glob("traces/*.exr")):
            self.random.choice(files).unlink()
            self.is_traced = False

    def delete_the_frames(self):
        shutil.rmtree(self.folder / "out", ignore_errors=True)

    def finish(self):
        before = ages(self.folder / "out")
        try:
            run(self.scene, "finish")
        except RuntimeError:
            assert not self.is_traced
        written = [n for n, age in ages(self.folder / "out").items() if age != before.get(n)]
        frames, new = renders.frames_in(self.folder / "out"), self.whole()
        for number in FRAMES if self.is_traced else written:
            may_be_older = number not in self.retaken.get(self.state, FRAMES) and not self.is_traced
            # A frame that a retake has kept may have lost a neighbour, so only its rays tell.
            wholes = self.wholes.values() if may_be_older else [new]
            name = "Noisy Image" if may_be_older else "Combined"
            errors = (frames[number][name] - each[number][name] for each in wholes)
            assert min(np.abs(each).mean() for each in errors) < 2e-4, number


WEIGHTS = {Farm.edit: 4, Farm.finish: 5, Farm.trace_all: 2, Farm.trace_some_and_stop: 3}
WEIGHTS |= {Farm.retake: 2, Farm.toggle_overwrite: 2}
WEIGHTS |= dict.fromkeys(
    (
        *(Farm.change_nothing_that_cycles_sees, Farm.save_as, Farm.reopen_in_another_folder),
        *(Farm.harm_a_trace_file, Farm.delete_a_trace_file, Farm.delete_the_frames),
    ),
    1,
)


@pytest.mark.once
@pytest.mark.parametrize("seed", range(int(os.environ.get("QUELL_TEST_HISTORIES", 3))))
def test_a_drawn_history(scene, tmp_path, seed):
    generator = random.Random(seed)
    farm = Farm(scene, tmp_path, generator)
    drawn = generator.choices([*WEIGHTS], WEIGHTS.values(), k=14)
    for step in Farm.trace_all, *drawn, Farm.trace_all, Farm.finish:
        print(step.__name__)
        step(farm)
