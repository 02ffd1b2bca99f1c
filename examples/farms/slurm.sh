#!/usr/bin/env bash
# Renders a shot on Slurm as two job arrays: one traces, and the next finishes.
#
#   slurm.sh BLENDER BLEND FIRST-LAST[:STEP] OUTPUT [SBATCH_OPTION...]
#
# OUTPUT is as for Blender's -o. CHUNK in the environment is the most frames that a task finishes.
# RETAKE=1 traces these frames again after an edit, and keeps the others.
# Each task asks for the following, unless options such as --mem=32G say otherwise.
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=8
#SBATCH --mem=16G
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --output=%x-%A_%a.log
set -euo pipefail

# Slurm runs a copy of this script as each task. Paths reach it as arguments, so they stay text.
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
# Tasks may start in another folder.
[[ $blender == /* || $blender != */* ]] || blender=$PWD/$blender
[[ $blend == /* ]] || blend=$PWD/$blend
[[ $output == /* ]] || output=$PWD/$output

# Takes a stage, its frames for each task and options for sbatch, and prints the job's number.
submit() {
    local stage=$1 size=$2 count=$(((last - first) / step + 1))
    shift 2
    # By default Slurm allows no array index above 1000, so the tasks of a long shot take more.
    ((size * 1000 >= count)) || size=$(((count + 999) / 1000))
    sbatch --job-name="quell-$stage" "$@" --parsable --array="0-$(((count - 1) / size))" \
        "${BASH_SOURCE[0]}" --task "$stage" "$size" "$blender" "$blend" \
        "$first" "$last" "$step" "$output" | cut -d ';' -f 1
}

[[ ${RETAKE-} == 1 ]] && stage=retake || stage=trace
trace=$(submit "$stage" 1 "$@")
echo "Job $trace traces."
# After a trace task has failed, finishing would otherwise wait in the queue for good.
finish=$(submit finish "$chunk" "$@" --dependency="afterok:$trace" --kill-on-invalid-dep=yes)
echo "Job $finish finishes."
