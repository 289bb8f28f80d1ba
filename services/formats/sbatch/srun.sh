#!/bin/sh
# Stands in for Slurm's srun inside a batch job: it runs a command once for each task, and exits with their highest status.
# Tasks on other nodes are handed to start.sh there, through the folder BATCH_STEPS.

fail() {
  echo "srun: $1" >&2
  exit 1
}

# Runs this node's share of STEP_TASKS tasks on STEP_NODES nodes. The first nodes take what does not divide.
run_share() {
  share=$((STEP_TASKS / STEP_NODES)) fuller=$((STEP_TASKS % STEP_NODES))
  first=$((SLURM_NODEID * share + (SLURM_NODEID < fuller ? SLURM_NODEID : fuller)))
  [ "$SLURM_NODEID" -ge "$fuller" ] || share=$((share + 1))
  export SLURM_NTASKS="$STEP_TASKS" SLURM_NPROCS="$STEP_TASKS" SLURM_STEP_NUM_TASKS="$STEP_TASKS"
  export SLURM_NNODES="$STEP_NODES" SLURM_STEP_NUM_NODES="$STEP_NODES" SLURM_STEP_NODELIST="$SLURM_JOB_NODELIST"
  devices=${CUDA_VISIBLE_DEVICES-} gpus=${SLURM_GPUS_PER_TASK-} task=0 children=
  exec 3<&0
  while [ "$task" -lt "$share" ]; do
    if [ "$gpus" ]; then
      gpus=${gpus##*:}
      CUDA_VISIBLE_DEVICES=$(echo "$devices" | cut -d, -f "$((task * gpus + 1))-$(((task + 1) * gpus))")
    fi
    (
      export SLURM_PROCID=$((first + task)) SLURM_LOCALID="$task"
      [ "$SLURM_PROCID" = 0 ] || exec 3</dev/null
      exec "$@" <&3 3<&-
    ) &
    children="$children $!" task=$((task + 1))
  done
  highest_status "$children"
}

# A signal that is trapped ends a wait early, so it is repeated.
highest_status() {
  highest=0
  for child in $1; do
    until signalled= && { wait "$child"; status=$?; [ -z "$signalled" ]; }; do :; done
    [ "$status" -le "$highest" ] || highest=$status
  done
  return "$highest"
}

quoted() {
  printf " '%s'" "$(printf '%s\n' "$1" | sed "s/'/'\\\\''/g")"
}

trap 'signalled=true' TERM
if [ "$1" = --share ]; then
  shift
  run_share "$@"
  exit
fi

tasks='' nodes='' per_node=''
while case ${1-} in -*) ;; *) false ;; esac do
  word=$1
  shift
  case $word in
    --) break ;;
    -u | -K* | -v | -Q | --unbuffered | --kill-on-bad-exit* | --overlap | --verbose | --quiet) continue ;;
    --*=*) name=${word%%=*} value=${word#*=} ;;
    -[!-]?*) name=${word%"${word#??}"} value=${word#??} ;;
    *)
      name=$word value=${1-}
      [ $# = 0 ] || shift
      ;;
  esac
  case $name=$value in
    -n=* | --ntasks=*) tasks=$value ;;
    -N=* | --nodes=*) nodes=$value ;;
    --ntasks-per-node=*) per_node=$value ;;
    -c=* | --cpus-per-task=*) export SLURM_CPUS_PER_TASK="$value" ;;
    --cpu[-_]bind=* | --hint=* | -J=* | --job-name=* | -W=* | --wait=* | --mpi=none | --export=ALL) ;;
    *) fail "$word cannot be honoured here" ;;
  esac
done
[ $# != 0 ] || fail "no command is given"
case $tasks$nodes$per_node in *[!0-9]*) fail "tasks and nodes are whole numbers" ;; esac
STEP_NODES=${nodes:-$SLURM_JOB_NUM_NODES}
STEP_TASKS=${tasks:-${per_node:+$((per_node * STEP_NODES))}}
STEP_TASKS=${STEP_TASKS:-${SLURM_NTASKS:-$STEP_NODES}}
[ "$STEP_TASKS" -ge "$STEP_NODES" ] || STEP_NODES=$STEP_TASKS
[ "$STEP_NODES" -ge 1 ] || fail "a step needs at least one task and one node"
[ "$STEP_NODES" -le "$SLURM_JOB_NUM_NODES" ] || fail "the job has $SLURM_JOB_NUM_NODES nodes"
[ "$STEP_TASKS" -le $((SLURM_CPUS_ON_NODE * STEP_NODES)) ] || fail "more tasks than the job has CPUs on $STEP_NODES nodes"
export STEP_TASKS STEP_NODES
if [ "$STEP_NODES" = 1 ]; then
  run_share "$@"
  exit
fi

step=$(mktemp -d "$BATCH_STEPS/XXXXXXXX") || exit
(
  # Each node keeps the variables that describe it.
  for name in $(env | grep -o '^HEDDLE_[A-Z0-9_]*'); do unset "$name"; done
  unset CUDA_VISIBLE_DEVICES TMPDIR SLURM_NODEID SLURMD_NODENAME
  # shellcheck disable=SC2016
  echo 'srun=$(command -v srun)'
  export -p
  # shellcheck disable=SC2016
  printf 'cd%s && exec "$srun" --share' "$(quoted "$PWD")"
  for word; do quoted "$word"; done
) >"$step/run"
parts=
for node in $(seq $((STEP_NODES - 1))); do
  touch "$step/out.$node" "$step/err.$node" "$step/order.$node"
  (
    until [ -s "$step/status.$node" ]; do sleep 0.2; done &
    waiter=$!
    tail -c +1 -f -s 0.2 --pid "$waiter" "$step/out.$node" &
    tail -c +1 -f -s 0.2 --pid "$waiter" "$step/err.$node" >&2 &
    wait
    exit "$(cat "$step/status.$node" 2>/dev/null || echo 143)"
  ) &
  parts="$parts $!"
done
exec 3<&0
"$0" --share "$@" <&3 &
highest_status "$parts $!"
status=$?
rm -rf "$step"
exit "$status"
