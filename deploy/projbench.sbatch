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
    # The batch script runs on the first node. Its name may resolve to loopback here, and Ray's own
    # guess needs a route to the internet, so each node takes the address that faces another.
    mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
    facing() { ip -o route get "$(getent ahostsv4 "$1" | awk '{print $1; exit}')" | grep -oP 'src \K\S+'; }
    head=$(facing "${nodes[1]}")
    export -f facing
    export PROJBENCH_ADDRESS="$head:$((20000 + SLURM_JOB_ID % 10000))"
    # Each node tells Ray of its own share of the allocation; Ray would count the whole machine.
    # shellcheck disable=SC2016
    srun --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit=0 --wait=0 bash -c '
        share=(--num-cpus="$SLURM_CPUS_PER_TASK" --num-gpus="${SLURM_GPUS_ON_NODE:-0}" --block
               --min-worker-port=0 --max-worker-port=0 --dashboard-agent-listen-port=0
               --node-ip-address="$(facing "${PROJBENCH_ADDRESS%:*}")")
        if [[ -n ${SLURM_MEM_PER_NODE:-} ]]; then
            share+=(--object-store-memory=$((SLURM_MEM_PER_NODE * 2**20 / 4)))
        fi
        if (( SLURM_NODEID == 0 )); then
            # Without this file in its home folder, a head asks cloud metadata addresses who it is.
            mkdir -p -m 700 "$RAY_TMPDIR" && home=$(mktemp -d "$RAY_TMPDIR/home.XXXX") || exit
            echo {} > "$home/ray_bootstrap_config.yaml" || exit
            ln -s "$HOME"/* "$HOME"/.[!.]* "$home" 2>/dev/null
            HOME=$home exec ray start --head --port="${PROJBENCH_ADDRESS#*:}" --include-dashboard=false \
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
