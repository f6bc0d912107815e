#!/usr/bin/env bash
# Explores a range of seeds as a Slurm job array, and merges the folders when all its tasks have ended.
set -euo pipefail

usage() {
  cat >&2 <<'END'
Usage: explore-on-slurm.sh FIRST:LAST TASKS DIR [FLAG...]

The flags go to `weft explore`. DIR must be new, and on a file system that the nodes share; the result
is in DIR/all. Choose a partition, a time limit and so on with sbatch's SBATCH_* variables, and the
cores of each task with CPUS (default 1).
END
  exit 2
}

submit() {
  [[ $# -ge 3 && $1 =~ ^([1-9][0-9]{0,11}):([1-9][0-9]{0,11})$ ]] || usage
  local first=${BASH_REMATCH[1]} last=${BASH_REMATCH[2]} tasks=$2 folder weft array
  [[ $tasks =~ ^[1-9][0-9]{0,5}$ && $tasks -le $((last - first + 1)) ]] || usage
  weft=$(realpath "$(command -v "${WEFT:-weft}")")
  mkdir "$3"
  folder=$(realpath "$3")
  # Slurm signals a task a minute before its time is up, and it then writes what it has found.
  array=$(sbatch --parsable --job-name=weft-explore --array="0-$((tasks - 1))" \
    --cpus-per-task="${CPUS:-1}" --signal=B:INT@60 --output="$folder/task-%a.log" \
    "$0" --task "$weft" "$folder" "$first" "$last" "$tasks" "${@:4}")
  sbatch --job-name=weft-merge --dependency="afterany:${array%%;*}" --output="$folder/merge.log" \
    "$0" --merge "$weft" "$folder"
}

explore_share() {
  local weft=$1 folder=$2 first=$3 count=$(($4 - $3 + 1)) tasks=$5 task=$SLURM_ARRAY_TASK_ID
  exec "$weft" explore --jobs "${SLURM_CPUS_PER_TASK:-1}" --out "$folder/task-$task" \
    --seeds "$((first + count * task / tasks)):$((first + count * (task + 1) / tasks - 1))" "${@:6}"
}

case ${1:-} in
  --task) explore_share "${@:2}" ;;
  --merge) exec "$2" explore --out "$3/all" --merge "$3"/task-*/ ;;
  *) submit "$@" ;;
esac
