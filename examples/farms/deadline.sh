#!/usr/bin/env bash
# Renders a shot on Deadline 10 as two Command Line jobs: the trace and finish stages.
#
#   deadline.sh BLENDER BLEND FIRST-LAST[:STEP] OUTPUT [DEADLINECOMMAND_OPTION...]
#
# OUTPUT is as for Blender's -o. The variable CHUNK sets the frames per finish task (default 20).
# RETAKE=1 traces the given frames again after an edit, and keeps the shot's other traces.
# Further options, such as -pool cycles, go to both jobs.
set -euo pipefail

fail() {
    printf '%s\n' "$1" >&2
    exit 2
}

(($# >= 4)) || fail "Usage: $0 BLENDER BLEND FIRST-LAST[:STEP] OUTPUT [DEADLINECOMMAND_OPTION...]"
blender=$1 blend=$2 range=$3 output=$4 chunk=${CHUNK:-20}
shift 4
[[ $range =~ ^([0-9]+)-([0-9]+)(:([0-9]+))?$ ]] ||
    fail "Give frames as 1-240 or 1-240:2, not $range."
first=$((10#${BASH_REMATCH[1]})) last=$((10#${BASH_REMATCH[2]})) step=$((10#${BASH_REMATCH[4]:-1}))
((first <= last && step > 0)) || fail "There are no frames in $range."
[[ $chunk =~ ^[1-9][0-9]*$ ]] || fail "CHUNK is $chunk. Give a whole number from 1 up."
[[ -f $blend ]] || fail "There is no file $blend."
# Make the paths absolute, since tasks start in another folder.
[[ $blender == /* || $blender != */* ]] || blender=$PWD/$blender
[[ $blend == /* ]] || blend=$PWD/$blend
[[ $output == /* ]] || output=$PWD/$output
# Deadline replaces words such as <QUOTE>, and keeps each of a job's settings on one line.
[[ $blender$blend$output != *[$'<\n']* ]] || fail "Deadline takes no path with < or a line break."

# Deadline takes all arguments as one Windows-style command line. There a backslash escapes a
# quote, so the backslashes before a quote are doubled.
quoted() {
    printf '%s\n' "$1" | sed -E 's/(\\*)"/\1\1\\<QUOTE>/g; s/(\\*)$/\1\1<QUOTE>/; s/^/<QUOTE>/'
}

# Without Quell, Blender would write noisy frames and report success.
check="import bpy; assert hasattr(bpy.types.Scene, 'quell'), 'Quell is not enabled'"
arguments="-b $(quoted "$blend") --python-exit-code 1 --python-expr $(quoted "$check")"
arguments+=" -o $(quoted "$output") -s <STARTFRAME> -e <ENDFRAME> -j $step -a"

# submit STAGE FRAMES_PER_TASK [OPTION...]: submits a job and prints its ID.
submit() {
    local stage=$1 size=$2 said job
    shift 2
    # A task gets a continuous frame range, and Blender applies the frame step within it.
    said=$(deadlinecommand -SubmitCommandLineJob -executable "$blender" -arguments "$arguments" \
        -frames "$first-$last" -chunksize $((size * step)) -name "${blend##*/} ($stage)" \
        -prop "EnvironmentKeyValue0=QUELL_STAGE=$stage" "$@") || fail "$said"
    job=$(tr -d '\r' <<<"$said" | sed -n 's/^JobID=//p')
    [[ $job ]] || fail "Deadline did not take the $stage job: $said"
    echo "$job"
}

[[ ${RETAKE-} == 1 ]] && stage=retake || stage=trace
trace=$(submit "$stage" 1 "$@")
echo "Job $trace traces."
finish=$(submit finish "$chunk" "$@" -prop "JobDependencies=$trace")
echo "Job $finish finishes."
