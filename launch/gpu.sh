#!/usr/bin/env bash
# Runs audit-jax on this machine's NVIDIA GPUs, and refuses to fall back to the CPU.
#
#   launch/gpu.sh [--dry-run] [--gpus=0,1] -- --config=configs/NAME.py [audit-jax's other arguments]
#
# --gpus chooses among the GPUs, numbered as nvidia-smi numbers them. The default is all that are visible.
set -eo pipefail
source "$(dirname "$0")/common.sh"

parse "$@"
settings=("JAX_PLATFORMS=cuda,cpu" PYTHONUNBUFFERED=1)
for option in "${options[@]}"; do
  case $option in
    --gpus=?*) settings+=(CUDA_DEVICE_ORDER=PCI_BUS_ID "CUDA_VISIBLE_DEVICES=${option#*=}") ;;
    *) fail "Unknown option $option. See $0 --help." ;;
  esac
done
need audit-jax "Install the package with its cuda extra, and activate that environment."
# JAX passes over its cuda platform in silence on a machine without a GPU, even when told to use it.
[[ $dry_run ]] || nvidia-smi --list-gpus >&2 || fail "nvidia-smi finds no GPU here. To use the CPU, run audit-jax."

# With exec, a SIGTERM sent to this script reaches the program.
run exec env "${settings[@]}" audit-jax "${arguments[@]}"
