#!/usr/bin/env bash
# sbatch [--nodes N] deploy/projbench.sbatch SUITE [options of projbench run]
#
# Submit it from an environment that has projbench, on a file system that the nodes share.
#SBATCH --job-name=projbench
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --gpus-per-node=1
#SBATCH --mem=64G
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@120
set -euo pipefail

# A requeued job keeps its number, and so finds its finished trials. Your own --out comes later,
# and wins.
run=(projbench run --out "runs/slurm-$SLURM_JOB_ID")
servers=()
driver=""

finish() {
    trap - EXIT
    # By number only: `ray stop` would also end other jobs' Ray on a shared node.
    for process in $driver "${servers[@]}"; do
        kill -TERM "$process" 2>/dev/null || true
        wait "$process" 2>/dev/null || true
    done
}
trap finish EXIT
trap 'exit 143' TERM                                        # pre-empted: Slurm requeues it
trap 'finish; scontrol requeue "$SLURM_JOB_ID"; exit' USR1  # out of time: ask for that

if (( SLURM_JOB_NUM_NODES > 1 )); then
    RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
    export RAY_AUTH_TOKEN RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0
    export RAY_USAGE_STATS_REPORT_URL=disabled RAY_TMPDIR="/tmp/pb-$SLURM_JOB_ID"
    export PROJBENCH_ADDRESS="$(hostname):$((20000 + SLURM_JOB_ID % 10000))"
    # Each node tells Ray of its own share of the allocation; Ray would count the whole machine.
    # shellcheck disable=SC2016
    srun --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit=0 --wait=0 bash -c '
        share=(--num-cpus="$SLURM_CPUS_PER_TASK" --num-gpus="${SLURM_GPUS_ON_NODE:-0}" --block
               --min-worker-port=0 --max-worker-port=0 --dashboard-agent-listen-port=0)
        if [[ -n ${SLURM_MEM_PER_NODE:-} ]]; then
            share+=(--object-store-memory=$((SLURM_MEM_PER_NODE * 2**20 / 4)))
        fi
        if (( SLURM_NODEID == 0 )); then
            exec ray start --head --port="${PROJBENCH_ADDRESS#*:}" --include-dashboard=false \
                --disable-usage-stats "${share[@]}"
        fi
        for _ in {1..60}; do ray health-check --address="$PROJBENCH_ADDRESS" && break; sleep 2; done
        exec ray start --address="$PROJBENCH_ADDRESS" "${share[@]}"' &
    servers+=($!)
    for _ in {1..60}; do ray health-check --address="$PROJBENCH_ADDRESS" && break; sleep 2; done
    run+=(--address "$PROJBENCH_ADDRESS")
fi

# On one node, projbench's own Ray takes only the allocation's cores and GPUs.
"${run[@]}" "$@" &
driver=$!
wait "$driver"
