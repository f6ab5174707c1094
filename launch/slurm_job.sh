#!/usr/bin/env bash
# The batch script that slurm.sh submits: slurm_job.sh PROGRAM [ARGUMENTS]. Slurm runs a copy, so it stands alone.
set -eo pipefail

MAX_RESTARTS=20 # a time limit too short for any progress must not requeue for ever

job=$SLURM_JOB_ID
if [[ $SLURM_ARRAY_TASK_ID ]]; then
  job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID # one element's plain id stands for the whole array
  set -- "$@" "--config.seeds=($SLURM_ARRAY_TASK_ID,)"
fi
export PYTHONUNBUFFERED=1
if [[ $SLURM_GPUS_ON_NODE ]]; then
  export JAX_PLATFORMS=${JAX_PLATFORMS:-cuda,cpu} # an install without CUDA fails, and does not idle on the GPUs
fi

# Slurm requeues after pre-emption or a node's failure, but not at the time limit. USR1 is its warning of that.
requeue() {
  if ((${SLURM_RESTART_COUNT:-0} >= MAX_RESTARTS)); then
    echo "Job $job has restarted $MAX_RESTARTS times and will stop at its time limit. Submit it again to continue."
  else
    echo "Job $job is near its time limit, and is being requeued."
    scontrol requeue "$job" || echo "Slurm refused. Submit the job again to continue."
  fi
}
trap requeue USR1
# Slurm sends TERM to the tasks itself. This shell outlives them, so that they have time to save.
trap : TERM

nodes=$(scontrol show hostnames "$SLURM_JOB_NODELIST")
coordinator=${nodes%%$'\n'*}:$((20000 + SLURM_JOB_ID % 10000))
# A task's rank is known only inside srun. The arguments pass by position, never as the text of a command.
# shellcheck disable=SC2016
task='if ((SLURM_NTASKS > 1)); then set -- "$@" --coordinator="$0" --hosts="$SLURM_NTASKS" --host="$SLURM_PROCID"; fi
exec "$@"'
srun --export=ALL ${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"} bash -c "$task" "$coordinator" "$@" &

while kill -0 $! 2>/dev/null; do wait $! || true; done # a trapped signal ends a wait early
wait $!
