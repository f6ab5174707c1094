#!/usr/bin/env bash
# What tpu.sh runs in each worker's home folder: tpu_worker.sh install WHEEL, then tpu_worker.sh start ARGUMENTS.
set -eo pipefail

# The job inherits this lock, so that nothing is installed under it.
exec 9>audit-jax.lock
flock --nonblock 9 || {
  echo "Error: audit-jax is still running on this worker. See audit-jax.log." >&2
  exit 2
}

case $1 in
  install)
    # A TPU image's own Python may be older than 3.11, and uv fetches one.
    python3 -m pip install --quiet --user uv
    python3 -m uv venv --quiet --allow-existing --python=3.11 audit-jax-env
    python3 -m uv pip install --quiet --python=audit-jax-env --constraints=requirements.txt \
      --reinstall-package=audit_jax "./${2}[tpu]"
    ;;
  start)
    # Detached: the job outlives the connection, and gcloud would repeat a command whose connection dropped.
    JAX_PLATFORMS=tpu,cpu PYTHONUNBUFFERED=1 nohup audit-jax-env/bin/audit-jax "${@:2}" >>audit-jax.log 2>&1 </dev/null &
    echo "Started audit-jax as process $!."
    ;;
esac
