#!/usr/bin/env bash
# Submits audit-jax to Slurm, as a job that continues after pre-emption and past its time limit.
#
#   launch/slurm.sh [--dry-run] [sbatch's options] -- --config=configs/NAME.py [audit-jax's other arguments]
#
# With --nodes=N, N hosts share the work. With --array=0-2, each index is a seed, and all write to one run folder.
set -eo pipefail
here=$(cd "$(dirname "$0")" && pwd)
source "$here/common.sh"

parse "$@"
for option in "${options[@]}"; do
  if [[ $option == --array* || $option == -a* ]] && given '--config.seeds*'; then
    fail "In an array each index is a seed. Leave out --config.seeds."
  fi
done
for flag in cluster coordinator hosts host; do
  if given "--$flag=*" || given "--$flag"; then fail "The job gives each task its rank. Leave out --$flag."; fi
done
need sbatch "Run this on the cluster's login node."
need audit-jax "Install the package where the nodes can read it, and activate that environment."

# The user's options come last, so that they win.
run sbatch --job-name=audit-jax --requeue --open-mode=append --signal=B:USR1@120 "${options[@]}" \
  "$here/slurm_job.sh" "$(command -v audit-jax || echo audit-jax)" "${arguments[@]}"
if [[ $dry_run ]]; then
  echo "# slurm_job.sh starts that command with srun. It adds --config.seeds in an array, and"
  echo "# --coordinator, --hosts and --host when there are several tasks."
fi
