#!/usr/bin/env bash
# Installs a wheel on every worker of a Cloud TPU VM that exists, and starts audit-jax there in the background.
#
#   launch/tpu.sh [--dry-run] --tpu=NAME --wheel=FILE [gcloud's options, such as --zone=ZONE] \
#     -- --config=configs/NAME.py --workdir=gs://BUCKET/RUN [audit-jax's other arguments]
#
# `make wheel` builds the wheel. After a pre-emption, create a TPU and run the same command.
set -eo pipefail
here=$(cd "$(dirname "$0")" && pwd)
source "$here/common.sh"

parse "$@"
tpu='' wheel='' key=~/.ssh/google_compute_engine flags=()
for option in "${options[@]}"; do
  case $option in
    --tpu=*) tpu=${option#*=} ;;
    --wheel=*) wheel=${option#*=} ;;
    *) flags+=("$option") ;;
  esac
  if [[ $option == --ssh-key-file=* ]]; then key=${option#*=} && key=${key/#\~/$HOME}; fi
done
[[ $tpu && $wheel ]] || fail "Give --tpu=NAME and --wheel=FILE. See $0 --help."
[[ $dry_run || -f $wheel ]] || fail "The wheel $wheel does not exist. Build it with: make wheel"
given '--workdir=gs://?*' || fail "Give --workdir=gs://BUCKET/RUN. Workers share no disk, and lose theirs when pre-empted."
need gcloud "Install the Google Cloud CLI, and log in."

# For several workers, gcloud refuses to start if an SSH agent runs and lacks its key. For one it does not look, and it
# makes the key if there is none. The test by ssh-add gives 1 if the agent lacks the key, and 2 if there is no agent.
run gcloud compute tpus tpu-vm ssh "$tpu" "${flags[@]}" --worker=0 --command=true
# shellcheck disable=SC2016
run sh -c 'ssh-add -T "$0.pub" 2>/dev/null || [ $? != 1 ] || ssh-add "$0"' "$key"

flags=(--worker=all "${flags[@]}")
on_workers() { quote gcloud compute tpus tpu-vm ssh "$tpu" "${flags[@]}" "--command=$1"; }
worker() { run gcloud compute tpus tpu-vm ssh "$tpu" "${flags[@]}" "--command=$(quote bash tpu_worker.sh "$@")"; }

run gcloud compute tpus tpu-vm scp "$wheel" "$here/../requirements.txt" "$here/tpu_worker.sh" "$tpu:" "${flags[@]}"
# Two steps, so that no worker starts, and waits for the rest, until all have installed.
worker install "$(basename "$wheel")"
worker start "${arguments[@]}" --cluster=tpu
echo "# To follow the job: $(on_workers 'tail -f audit-jax.log')"
