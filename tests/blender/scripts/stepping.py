"""Takes a Blender with a window through a script's steps, and lets it draw at each `yield`."""

import os
import sys
import traceback

import bpy


def run(steps):
    def step():
        try:
            next(steps)
            return 0.1
        except StopIteration:
            print("All steps done")
        except Exception:
            traceback.print_exc()
        sys.stdout.flush()
        os._exit(0)

    bpy.context.preferences.view.show_splash = False
    bpy.context.preferences.view.render_display_type = "NONE"
    bpy.app.timers.register(step, first_interval=0.5, persistent=True)
