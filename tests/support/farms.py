"""Submits the recipes of `examples/farms/` to `openjd`, and to stand-ins for the other managers."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import pytest

RECIPES = Path(__file__).parents[2] / "examples" / "farms"
# A recipe that lets a shell read this name breaks, or names another file.
AWKWARD = """it's a "shot" $HOME `id` & more"""

needs_bash = pytest.mark.skipif(os.name == "nt", reason="the recipes need Bash")
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="needs node")
needs_openjd = pytest.mark.skipif(not find_spec("openjd"), reason="needs openjd-cli")


@dataclass(frozen=True)
class Job:
    blender: Path
    blend: Path
    output: Path
    first: int
    last: int
    step: int = 1
    chunk: int = 20
    is_retake: bool = False

    @property
    def arguments(self):
        """As the two shell scripts take them."""
        return self.blender, self.blend, f"{self.first}-{self.last}:{self.step}", self.output

    @property
    def variables(self):
        return {"CHUNK": self.chunk, "RETAKE": int(self.is_retake)}


def run(*command, status=0, folder=None, **variables):
    """Run a command with more environment variables, and give what it printed."""
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    done = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr if status else done.stdout


def program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/usr/bin/env bash\n{script}\n")
    path.chmod(0o755)
    return path


class Recorder:
    """A program that notes how it was called, and then runs `answer` with the call's number."""

    def __init__(self, path, answer=""):
        self._notes = path.with_name(f"{path.name}.calls")
        notes = shlex.quote(str(self._notes))
        note = f"""printf '%s\\0' "${{QUELL_STAGE-}}" "$@" >>{notes}; echo >>{notes}"""
        self.path = program(path, f"{note}\ncall=$(($(wc -l <{notes})))\n{answer}")
        self._notes.touch()

    @property
    def search_path(self):
        return f"{self.path.parent}{os.pathsep}{os.environ['PATH']}"

    @property
    def calls(self):
        """For each call, QUELL_STAGE and the arguments."""
        lines = (line.split("\0")[:-1] for line in self._notes.read_text().splitlines())
        return [(stage, arguments) for stage, *arguments in lines]


def after(flag, arguments):
    return arguments[arguments.index(flag) + 1]


def submit_to_slurm(job, *options):
    """The arguments of each `sbatch`."""
    sbatch = Recorder(job.blend.parent / "bin" / "sbatch", 'echo "$call;cluster"')
    run(RECIPES / "slurm.sh", *job.arguments, *options, PATH=sbatch.search_path, **job.variables)
    return [arguments for _, arguments in sbatch.calls]


def run_as_slurm(job):
    for arguments in submit_to_slurm(job):
        script = arguments.index(str(RECIPES / "slurm.sh"))
        last = int(re.search(r"--array=0-(\d+)", " ".join(arguments[:script]))[1])
        for index in range(last + 1):
            run(*arguments[script:], SLURM_ARRAY_TASK_ID=index, SLURM_CPUS_PER_TASK=3)


def submit_to_deadline(job, *options):
    """The arguments of each `deadlinecommand`."""
    answer = r"printf 'Result=Success\r\nJobID=job%s\r\n' $call"
    command = Recorder(job.blend.parent / "bin" / "deadlinecommand", answer)
    recipe = RECIPES / "deadline.sh"
    run(recipe, *job.arguments, *options, PATH=command.search_path, **job.variables)
    return [arguments for _, arguments in command.calls]


def run_as_deadline(job):
    for arguments in submit_to_deadline(job):
        first, last = map(int, after("-frames", arguments).split("-"))
        size = int(after("-chunksize", arguments))
        _, name, value = after("-prop", arguments).split("=")
        for start in range(first, last + 1, size):
            words = {"QUOTE": '"', "STARTFRAME": start, "ENDFRAME": min(start + size - 1, last)}
            line = after("-arguments", arguments)
            for word, text in words.items():
                line = line.replace(f"<{word}>", str(text))
            # `shlex` expands nothing, and reads a quoted path with \" as Windows does.
            run(after("-executable", arguments), *shlex.split(line), **{name: value})


def compile_for_flamenco(status=0, **settings):
    manager = Path(__file__).with_name("flamenco.js")
    said = run("node", manager, RECIPES / "flamenco.js", json.dumps(settings), status=status)
    return said if status else json.loads(said)


def run_as_flamenco(job):
    compiled = compile_for_flamenco(
        blender=str(job.blender),
        blendfile=str(job.blend),
        output=str(job.output),
        frames=f"{job.first}-{job.last}",
        step=job.step,
        chunk_size=job.chunk,
        retake=job.is_retake,
    )
    for task in compiled["tasks"]:
        (given,) = (command["parameters"] for command in task["commands"])
        before = given["exeArgs"].format(blenderArgs="-b -y").split() + given["argsBefore"]
        run(given["exe"], *before, given["blendfile"], *given["args"])


def run_with_openjd(job):
    parameters = {
        "Blender": job.blender,
        "Blend": job.blend,
        "OutputFolder": job.output.parent,
        "OutputName": job.output.name,
        "First": job.first,
        "Last": job.last,
        "Step": job.step,
        "Chunk": job.chunk,
        "Stage": "retake" if job.is_retake else "trace",
    }
    flags = (word for name, value in parameters.items() for word in ("-p", f"{name}={value}"))
    run(sys.executable, "-m", "openjd", "run", RECIPES / "openjd" / "template.yaml", *flags)


MANAGERS = {
    "slurm": pytest.param(run_as_slurm, id="slurm"),
    "deadline": pytest.param(run_as_deadline, id="deadline"),
    "flamenco": pytest.param(run_as_flamenco, id="flamenco", marks=needs_node),
    "openjd": pytest.param(run_with_openjd, id="openjd", marks=needs_openjd),
}
