#!/usr/bin/env bash
# Runs one job with a host for each Slurm task. Use one task per node, which is sbatch's default: a task uses
# all the GPUs of its node. Options given to sbatch replace those below.
#
#     sbatch --nodes=2 --ntasks-per-node=1 --gpus-per-node=4 --cpus-per-task=32 launch/slurm.sh facejax train ...
#
#SBATCH --job-name=facejax
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@120
set -euo pipefail

if [[ $# -eq 0 || -z ${SLURM_JOB_ID:-} ]]; then
    echo "Usage: sbatch [OPTIONS] launch/slurm.sh COMMAND..." >&2
    exit 2
fi

port=$((20000 + SLURM_JOB_ID % 10000))
if [[ $SLURM_JOB_NUM_NODES -eq 1 ]]; then
    export JAX_COORDINATOR_ADDRESS=127.0.0.1:$port JAX_COORDINATOR_BIND_ADDRESS=127.0.0.1:$port
else
    export JAX_COORDINATOR_ADDRESS=$SLURMD_NODENAME:$port # this script runs on the node of task 0
fi
# Some versions of srun do not inherit it.
[[ -z ${SLURM_CPUS_PER_TASK:-} ]] || export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK

# Shortly before the time limit, the tasks save and end, and the job goes back into the queue.
out_of_time=false
trap 'out_of_time=true; scancel --signal=TERM "$SLURM_JOB_ID"' USR1
trap : TERM # the tasks get their own, and need the time to save

srun --kill-on-bad-exit=0 --wait=90 \
    bash -c 'FACEJAX_HOSTS=$SLURM_NTASKS FACEJAX_HOST=$SLURM_PROCID exec "$@"' task "$@" &
tasks=$!
while kill -0 "$tasks" 2>/dev/null; do wait "$tasks" || true; done # a signal ends a wait
status=0
wait "$tasks" || status=$?

if $out_of_time && [[ $status -ne 0 ]]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
