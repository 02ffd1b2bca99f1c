"""`quell doctor --gpu-report`: every test and benchmark that needs a real GPU.

`pictures`, `speed` and `memory` each list checks. `report` runs each list for each back end in a
child process, so that what was found before a crash or a hang is not lost.
"""
