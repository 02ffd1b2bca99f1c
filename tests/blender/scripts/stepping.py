"""Takes a Blender with a window through a script's steps, and lets it draw at each `yield`."""

import faulthandler
import os
import sys
import time
import traceback

import bpy

# Before the test ends Blender, so that a script which is stuck can say where.
SECONDS = 160


def run(steps):
    deadline = time.monotonic() + SECONDS
    faulthandler.dump_traceback_later(SECONDS + 5)

    def step():
        try:
            if time.monotonic() > deadline:
                steps.throw(TimeoutError)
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
