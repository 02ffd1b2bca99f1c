"""The commands that the recipes of `examples/farms/` issue, seen by a stand-in for Blender."""

import re
from dataclasses import replace

import pytest
from support import farms
from support.farms import AWKWARD, RECIPES, Job, Recorder, after

pytestmark = farms.needs_bash

SCRIPTS = pytest.mark.parametrize(
    ("script", "command"), [("slurm.sh", "sbatch"), ("deadline.sh", "deadlinecommand")]
)


@pytest.fixture
def blender(tmp_path):
    return Recorder(tmp_path / AWKWARD / "blender")


@pytest.fixture
def job(blender, tmp_path):
    blend = tmp_path / f"{AWKWARD}.blend"
    blend.touch()
    return Job(blender.path, blend, tmp_path / AWKWARD / f"{AWKWARD}_####", 1, 5)


def frames_of(arguments):
    if "-a" in arguments:
        first, last, step = (int(after(flag, arguments)) for flag in ("-s", "-e", "-j"))
        return list(range(first, last + 1, step))
    spans = (each.split("..") for each in after("-f", arguments).split(","))
    return [frame for span in spans for frame in range(int(span[0]), int(span[-1]) + 1)]


def stage_of(variable, arguments):
    """Flamenco sets the variable from inside Blender."""
    return variable or re.search(r"'QUELL_STAGE'\] = '(\w+)'", after("--python-expr", arguments))[1]


@pytest.mark.parametrize(("first", "last", "step"), [(0, 4, 1), (1001, 1014, 3), (7, 7, 1)])
@pytest.mark.parametrize("manager", farms.MANAGERS.values())
def test_each_frame_is_traced_alone_and_then_finished_in_a_chunk(
    job, blender, manager, first, last, step
):
    manager(replace(job, first=first, last=last, step=step, chunk=3))
    assert "Quell is not enabled" in after("--python-expr", blender.calls[0][1])
    renders = [call for call in blender.calls if "-o" in call[1]]
    frames = list(range(first, last + 1, step))
    assert [(stage_of(*call), frames_of(call[1])) for call in renders] == [
        *(("trace", [frame]) for frame in frames),
        *(("finish", frames[at : at + 3]) for at in range(0, len(frames), 3)),
    ]
    for _, arguments in renders:
        assert arguments[0] == "-b"
        assert (after("-o", arguments), after("-j", arguments)) == (str(job.output), str(step))
        # Blender takes its arguments in order.
        order = [str(job.blend), "-o", "-j", "-a" if "-a" in arguments else "-f"]
        assert sorted(order, key=arguments.index) == order


@pytest.mark.parametrize("manager", farms.MANAGERS.values())
def test_a_retake_is_a_stage_of_its_own(job, blender, manager):
    manager(replace(job, first=2, last=3, is_retake=True))
    stages = [stage_of(*call) for call in blender.calls if "-o" in call[1]]
    assert stages == ["retake", "retake", "finish"]


def test_slurm_finishes_after_tracing_and_passes_options_on(job):
    trace, finish = farms.submit_to_slurm(job, "--mem=2G", "--comment=two words")
    assert {"--mem=2G", "--comment=two words"} <= {*trace} & {*finish}
    assert {"--dependency=afterok:1", "--kill-on-invalid-dep=yes"} <= {*finish} - {*trace}


def test_slurm_gives_blender_the_cores_of_its_task(job, blender):
    farms.run_as_slurm(job)
    assert {after("-t", arguments) for _, arguments in blender.calls} == {"3"}


def test_a_long_shot_stays_within_slurms_array_limit(job):
    trace, finish = farms.submit_to_slurm(replace(job, last=2500))
    assert "--array=0-833" in trace
    assert trace[trace.index("--task") + 2] == "3"
    assert "--array=0-124" in finish


def test_deadline_finishes_after_tracing_and_passes_options_on(job):
    trace, finish = farms.submit_to_deadline(job, "-pool", "two words")
    assert trace[-2:] == ["-pool", "two words"]
    assert finish[-4:] == ["-pool", "two words", "-prop", "JobDependencies=job1"]


def test_deadline_gets_backslashes_as_windows_reads_them(job):
    trace, _ = farms.submit_to_deadline(replace(job, output='/a\\b\\"c\\'))
    assert r"-o <QUOTE>/a\b\\\<QUOTE>c\\<QUOTE> -s" in after("-arguments", trace)


def test_deadline_refuses_a_path_with_one_of_its_words(job, tmp_path):
    manager = Recorder(tmp_path / "bin" / "deadlinecommand")
    arguments = replace(job, output="/shots/<QUOTE>").arguments
    said = farms.run(RECIPES / "deadline.sh", *arguments, status=2, PATH=manager.search_path)
    assert "no path with <" in said
    assert not manager.calls


@SCRIPTS
@pytest.mark.parametrize(("output", "expected"), [("out/", "{}/out/"), ("//out/", "//out/")])
def test_paths_do_not_depend_on_where_a_task_starts(tmp_path, script, command, output, expected):
    manager = Recorder(tmp_path / "bin" / command, "echo JobID=1")
    (tmp_path / "a.blend").touch()
    arguments = "./blender", "a.blend", "008-010", output
    farms.run(RECIPES / script, *arguments, folder=tmp_path, PATH=manager.search_path)
    words = re.split(" |<QUOTE>", " ".join(manager.calls[0][1]))
    assert {f"{tmp_path}/./blender", f"{tmp_path}/a.blend", expected.format(tmp_path)} <= {*words}


@SCRIPTS
@pytest.mark.parametrize(
    ("arguments", "chunk", "message"),
    [
        (["a.blend", "1-5"], "", "Usage"),
        (["a.blend", "1..5", "out/"], "", "Give frames as 1-240"),
        (["a.blend", "5-1", "out/"], "", "no frames in 5-1"),
        (["a.blend", "1-5:0", "out/"], "", "no frames in 1-5:0"),
        (["a.blend", "1-5", "out/"], "0", "CHUNK is 0"),
        (["b.blend", "1-5", "out/"], "", "no file b.blend"),
    ],
)
def test_bad_arguments_submit_nothing(tmp_path, script, command, arguments, chunk, message):
    manager = Recorder(tmp_path / "bin" / command)
    (tmp_path / "a.blend").touch()
    variables = {"PATH": manager.search_path, "CHUNK": chunk}
    said = farms.run(
        RECIPES / script, "blender", *arguments, status=2, folder=tmp_path, **variables
    )
    assert message in said
    assert not manager.calls


@pytest.mark.parametrize(
    ("script", "command", "answer"),
    [
        ("slurm.sh", "sbatch", "echo No room >&2; exit 2"),
        ("deadline.sh", "deadlinecommand", "echo No room; exit 1"),
        ("deadline.sh", "deadlinecommand", "echo No room"),
    ],
)
def test_nothing_is_finished_if_the_trace_job_is_refused(job, tmp_path, script, command, answer):
    manager = Recorder(tmp_path / "bin" / command, answer)
    said = farms.run(RECIPES / script, *job.arguments, status=2, PATH=manager.search_path)
    assert "No room" in said
    assert len(manager.calls) == 1


@farms.needs_node
def test_flamenco_needs_only_its_required_settings_and_finishes_after_tracing():
    settings = {"frames": "1-3,7", "output": "/shots/####", "blendfile": "/shots/a.blend"}
    compiled = farms.compile_for_flamenco(**settings)
    required = {each["key"] for each in compiled["type"]["settings"] if each.get("required")}
    assert required == set(settings)
    *traces, finish = compiled["tasks"]
    assert not any(each["dependencies"] for each in traces)
    assert finish["dependencies"] == ["trace-1", "trace-2", "trace-3", "trace-7"]
    (command,) = finish["commands"]
    assert (finish["type"], command["name"]) == ("blender", "blender-render")
    assert command["parameters"]["exe"] == "{blender}"
    assert command["parameters"]["args"][-2:] == ["-f", "1..3,7"]


@farms.needs_node
def test_flamenco_refuses_an_output_beside_its_copy_of_the_file():
    said = farms.compile_for_flamenco(status=1, frames="1", output="//out/", blendfile="/a.blend")
    assert "Give an absolute output path" in said
