#!/bin/sh
# What each container of a batch job runs. The first runs the script, and the others run what its srun hands them.
# The BATCH_ variables come from batch-script.ts, and the arguments are the script's.

# Its first argument is a width. Only numbers are padded.
# shellcheck disable=SC2317
padded() {
  case $2 in *[!0-9]* | 0?*) printf %s "$2" ;; *) printf "%0$1d" "$2" ;; esac
}

SLURM_JOB_ID=$HEDDLE_APPLICATION
if [ "${SLURM_ARRAY_TASK_COUNT-}" ]; then
  export SLURM_ARRAY_JOB_ID="$SLURM_JOB_ID" SLURM_ARRAY_TASK_ID="$HEDDLE_INDEX"
  # Each task has an id of its own, with which scripts name folders and compute ports.
  case $SLURM_JOB_ID in
    *[!0-9]* | 0* | ????????????????*) SLURM_JOB_ID=${SLURM_JOB_ID}_$HEDDLE_INDEX ;;
    *) SLURM_JOB_ID=$((SLURM_JOB_ID + HEDDLE_INDEX)) ;;
  esac
fi
rank=${HEDDLE_GANG_RANK:-0}
export SLURM_JOB_ID SLURM_JOBID="$SLURM_JOB_ID" SLURM_JOB_USER="${SLURM_JOB_USER:-$USER}" SLURM_CLUSTER_NAME=heddle
export SLURMD_NODENAME="$HEDDLE_NODE" SLURM_JOB_NODELIST="${HEDDLE_GANG_HOSTS:-$HEDDLE_NODE}"
export SLURM_NODELIST="$SLURM_JOB_NODELIST" SLURM_NODEID="$rank" SLURM_PROCID=0 SLURM_LOCALID=0
[ "$HEDDLE_ATTEMPT" = 1 ] || export SLURM_RESTART_COUNT=$((HEDDLE_ATTEMPT - 1))

own=$(mktemp -d) || exit
printf %s "$BATCH_SCRIPT" >"$own/slurm_script"
printf %s "$BATCH_SRUN" >"$own/srun"
cat >"$own/scontrol" <<'END'
#!/bin/sh
case "$1 $2" in
  "show hostname" | "show hostnames") printf '%s\n' "${3:-$SLURM_JOB_NODELIST}" | tr , '\n' ;;
  *) echo "scontrol: only 'show hostnames' works here; see heddle status" >&2 && exit 1 ;;
esac
END
chmod +x "$own"/*
export PATH="$own:$PATH"
output='' error='' input=''
eval "output=$BATCH_OUTPUT error=${BATCH_ERROR:-$BATCH_OUTPUT} input=${BATCH_INPUT:-/dev/null}"
mode=${BATCH_OPEN_MODE:-truncate}
unset BATCH_START BATCH_SCRIPT BATCH_SRUN BATCH_OUTPUT BATCH_ERROR BATCH_INPUT BATCH_OPEN_MODE

# The nodes of one job talk through files in its folder, which batch scripts take to be shared.
if [ "$SLURM_NNODES" != 1 ]; then
  export BATCH_STEPS="$PWD/.heddle-$HEDDLE_APPLICATION-$HEDDLE_ATTEMPT"
  (umask 077 && mkdir -p "$BATCH_STEPS" && : >"$BATCH_STEPS/node.$rank") || exit
fi
if [ "$rank" != 0 ]; then
  while [ -e "$BATCH_STEPS/node.$rank" ]; do
    for order in "$BATCH_STEPS"/*/"order.$rank"; do
      [ -e "$order" ] || continue
      rm "$order"
      step=${order%/*}
      (
        sh "$step/run" >>"$step/out.$rank" 2>>"$step/err.$rank" </dev/null
        echo $? >"$step/status.$rank"
      ) &
    done
    sleep 0.2
  done
  exit 0
fi

for file in "$output" "$error"; do
  mkdir -p -- "$(dirname -- "$file")" || exit
  # A job that runs again keeps what its earlier run wrote.
  if [ "$mode" = truncate ] && [ "$HEDDLE_ATTEMPT" = 1 ]; then true >"$file" || exit; fi
done
printf 'The output goes to %s\n' "$output"
[ "$error" = "$output" ] || printf 'Errors go to %s\n' "$error"
[ "$SLURM_NNODES" != 1 ] || exec "$own/slurm_script" "$@" <"$input" >>"$output" 2>>"$error"

# The script gets a stop's SIGTERM too, and this shell waits for it.
trap 'stopped=true' TERM
trap 'rm -rf "$BATCH_STEPS"' EXIT
waited=0
until [ "$(find "$BATCH_STEPS" -name 'node.*' | wc -l)" -ge "$SLURM_NNODES" ]; do
  [ -z "${stopped-}" ] || exit 143
  if [ $((waited += 1)) -gt 1500 ]; then
    echo "A job on several nodes needs a folder that they share, and the others did not appear in $PWD" >&2
    exit 1
  fi
  sleep 0.2
done
"$own/slurm_script" "$@" <"$input" >>"$output" 2>>"$error"
