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

ending='' # set once Slurm has been asked to end this run of the job, or has begun to

requeue() {
  if ((${SLURM_RESTART_COUNT:-0} >= MAX_RESTARTS)); then
    echo "Job $job $1, and has restarted $MAX_RESTARTS times already. Submit it again to continue."
  else
    ending=1
    echo "Job $job $1, and is being requeued."
    scontrol requeue "$job" || echo "Slurm refused. Submit the job again to continue."
  fi
}
# Slurm requeues after a node's failure, but not at the time limit. USR1 is its warning of that.
trap 'requeue "is near its time limit"' USR1
# Slurm sends TERM to the tasks itself. This shell outlives them, so that they have time to save.
trap ending=1 TERM

nodes=$(scontrol show hostnames "$SLURM_JOB_NODELIST")
coordinator=${nodes%%$'\n'*}:$((20000 + SLURM_JOB_ID % 10000))
# A task's rank is known only inside srun. The arguments pass by position, never as the text of a command.
# shellcheck disable=SC2016
task='if ((SLURM_NTASKS > 1)); then set -- "$@" --coordinator="$0" --hosts="$SLURM_NTASKS" --host="$SLURM_PROCID"; fi
exec "$@"'
srun --export=ALL ${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"} bash -c "$task" "$coordinator" "$@" &

while kill -0 $! 2>/dev/null; do wait $! || true; done # a trapped signal ends a wait early
status=0
wait $! || status=$?

# Pre-emption with a GraceTime sends TERM to the tasks alone, and Slurm before 24.05 takes a job that then ends for
# finished. The job's state is read too, since scancel's TERM may reach this shell late, and a requeue would undo it.
if ((status == 143)) && [[ ! $ending && ! $(scontrol show job "$job") =~ JobState=(CANCELLED|COMPLETING|PENDING) ]]; then
  requeue "was pre-empted"
fi
exit "$status"
