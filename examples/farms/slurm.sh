#!/usr/bin/env bash
# Renders a shot on Slurm as two job arrays: the trace and finish stages.
#
#   slurm.sh BLENDER BLEND FIRST-LAST[:STEP] OUTPUT [SBATCH_OPTION...]
#
# OUTPUT is as for Blender's -o. The variable CHUNK sets the frames per finish task (default 20).
# RETAKE=1 traces the given frames again after an edit, and keeps the shot's other traces.
# The lines below are each task's defaults. Options such as --mem=32G override them.
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=8
#SBATCH --mem=16G
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --output=%x-%A_%a.log
set -euo pipefail

# Each task runs a copy of this script. Paths are passed as arguments, so no shell parses them.
if [[ ${1-} == --task ]]; then
    stage=$2 size=$3 blender=$4 blend=$5 first=$6 last=$7 step=$8 output=$9
    start=$((first + SLURM_ARRAY_TASK_ID * size * step))
    frames=$start
    for ((n = start + step; n <= last && n < start + size * step; n += step)); do
        frames+=,$n
    done
    # Without Quell, Blender would write noisy frames and report success.
    check="import bpy; assert hasattr(bpy.types.Scene, 'quell'), 'Quell is not enabled'"
    QUELL_STAGE=$stage exec "$blender" -b -t "$SLURM_CPUS_PER_TASK" "$blend" \
        --python-exit-code 1 --python-expr "$check" -o "$output" -j "$step" -f "$frames"
fi

fail() {
    printf '%s\n' "$1" >&2
    exit 2
}

(($# >= 4)) || fail "Usage: $0 BLENDER BLEND FIRST-LAST[:STEP] OUTPUT [SBATCH_OPTION...]"
blender=$1 blend=$2 range=$3 output=$4 chunk=${CHUNK:-20}
shift 4
[[ $range =~ ^([0-9]+)-([0-9]+)(:([0-9]+))?$ ]] ||
    fail "Give frames as 1-240 or 1-240:2, not $range."
first=$((10#${BASH_REMATCH[1]})) last=$((10#${BASH_REMATCH[2]})) step=$((10#${BASH_REMATCH[4]:-1}))
((first <= last && step > 0)) || fail "There are no frames in $range."
[[ $chunk =~ ^[1-9][0-9]*$ ]] || fail "CHUNK is $chunk. Give a whole number from 1 up."
[[ -f $blend ]] || fail "There is no file $blend."
# Make the paths absolute, since tasks may start in another folder.
[[ $blender == /* || $blender != */* ]] || blender=$PWD/$blender
[[ $blend == /* ]] || blend=$PWD/$blend
[[ $output == /* ]] || output=$PWD/$output

# submit STAGE FRAMES_PER_TASK [OPTION...]: submits a job array and prints its ID.
submit() {
    local stage=$1 size=$2 count=$(((last - first) / step + 1))
    shift 2
    # By default Slurm allows no array index above 1000, so a long shot gets more frames per task.
    ((size * 1000 >= count)) || size=$(((count + 999) / 1000))
    sbatch --job-name="quell-$stage" "$@" --parsable --array="0-$(((count - 1) / size))" \
        "${BASH_SOURCE[0]}" --task "$stage" "$size" "$blender" "$blend" \
        "$first" "$last" "$step" "$output" | cut -d ';' -f 1
}

[[ ${RETAKE-} == 1 ]] && stage=retake || stage=trace
trace=$(submit "$stage" 1 "$@")
echo "Job $trace traces."
# Cancel the finish job if a trace task fails. It would otherwise stay in the queue for ever.
finish=$(submit finish "$chunk" "$@" --dependency="afterok:$trace" --kill-on-invalid-dep=yes)
echo "Job $finish finishes."
