#!/usr/bin/env bash
# The shim: a small process that is the parent of one container at a time. It outlives the agent, so that a
# container's output and exit status are never lost. It is used again for the next container, because forking a shell
# costs far less than forking the agent.
#
#   serve PIPES [UID]   Be the shim. PIPES is the start of the names of its FIFOs, which UID is made the owner of.
#   launch              Become the command of the invocation on descriptor 3. This is how a container is entered.
#
# shim.ts gives this text to `bash -c`, less the lines that are comments. So an account that cannot read the package
# can run it, and an upgrade does not change it under a running agent.

# Makes `read` count bytes, not characters. It is not exported.
LC_ALL=C

# The variables that an invocation sets. invocation.ts says what each means. An array cannot be exported, so the
# arrays have a prefix that no user's variable has here.
run_file='' log='' input='' shim_cgroup_files=() shim_wrapper=()

# -N reads in blocks where -n reads byte by byte, but bash 3 lacks it.
count_flag=-N
((BASH_VERSINFO[0] > 3)) || count_flag=-n

# Sets `message`. On the input it is its length in bytes, a newline, and the text.
read_message() {
  read -r length && IFS= read -r -d '' "$count_flag" "$length" message
}

# An invocation is two messages: quoted assignments to the variables above, and the steps that the container's account
# takes, which are left in `message`. It never travels as an argument, because it holds secrets and every account can
# read a process's arguments.
read_invocation() {
  read_message && eval "$message" && read_message
}

# The agent knows such a message by its prefix and by the status 126 or 127, and reports it as the cause.
fail() {
  printf 'heddle: %s\n' "$2" >&2
  exit "$1"
}

# A container starts the same however the agent was started, as far as the agent's account has the right.
reset_attributes() {
  umask 022
  echo 0 >/proc/self/oom_score_adj
  set_limit c 0
  set_limit n 65536
  set_limit s 8192
  for resource in d f l m t u v; do set_limit "$resource" unlimited; done
}

# Sets a soft limit. If the hard limit is lower and cannot be raised, that is the nearest.
set_limit() {
  ulimit "-S$1" "$2" || ulimit "-$1" "$2" || ulimit "-S$1" hard
}

# Runs as the agent's account, so nothing that the user wrote may take effect here. It never returns.
launch() {
  for file in "${shim_cgroup_files[@]}"; do
    echo 0 >"$file" || fail 126 'cannot apply its limits'
  done
  ((${#shim_wrapper[@]})) || { eval "$message"; exit; }
  # Without SHELL, bash would look its account up.
  SHELL=$BASH exec "${shim_wrapper[@]}" "$BASH" --norc -c "$second_half" "$0" 3<<<"$length"$'\n'"$message"
}

# The first step: into the folder $1, or else into the folder $2, which the file $3 then tells of.
enter_folder() {
  cd -- "$1" 2>/dev/null || enter_fallback_folder "$2" "$3" ||
    fail 127 "the folder ${2:-$1} does not exist on this node, or may not be entered"
  unset OLDPWD
}

# The last step, once the user's variables are exported: if the program $1 is there, the rest of the arguments run.
become() {
  [[ -z $CONDA_PREFIX ]] || activate "$CONDA_PREFIX"
  [[ -z $VIRTUAL_ENV ]] || activate "$VIRTUAL_ENV"
  type -P -- "$1" >/dev/null || fail_to_find "$1"
  shift
  exec -- "$@"
}

# Puts a virtualenv's or conda environment's programs first, as its own activation does.
activate() {
  [[ :$PATH: != *":$1/bin:"* ]] || return 0
  if [[ -d $1/bin ]]; then
    PATH=$1/bin:$PATH
  else
    printf 'heddle: this node lacks the environment %s, so its own programs run\n' "$1" >&2
  fi
}

fail_to_find() {
  [[ $1 == */* && -e $1 ]] && fail 126 "$1 is not an executable file"
  fail 127 "command not found: $1"
}

enter_fallback_folder() {
  [[ $1 ]] || return
  [[ -d $1 ]] || mkdir -m 700 -- "$1"
  cd -- "$1" 2>/dev/null || return
  [[ -z $2 ]] || : >"$2"
}

# The program that takes the steps inside a wrapper. Each container pays for its parsing, so it has nothing else.
second_half="LC_ALL=C count_flag=$count_flag; export -n SHELL
$(declare -f read_message fail enter_folder enter_fallback_folder become activate fail_to_find)
read_message <&3 && exec 3<&- && eval \"\$message\""

# Each message on its input is a log's path. Copies the stream $1 (stdout or stderr) from its FIFO to that log, and
# then writes a line to descriptor 8. Containers write to FIFOs because `echo >/dev/stderr` would truncate a file.
copy_stream() {
  while read_message; do
    copy_to "$message.$1" 3<&0 <"$pipes.$1"
    echo >&8
  done
}

# Copies its input to the file $1, as far as the agent allows in $1.limit. Until that is raised, the container waits.
copy_to() {
  size=0 limit=262144
  # Most short processes leave a stream empty, so neither a process nor a file is made before the first byte.
  while IFS= read -r -d '' -n 1 first; do
    until ((size < limit)); do
      read -r limit <"$1.limit"
      ((size < limit)) || pause
    done
    # `read` gives a NUL byte as nothing, and %c turns nothing into a NUL byte.
    until printf %c "$first" >>"$1"; do pause; done
    if stdbuf -o0 head -c $((limit - size - 1)) >>"$1"; then
      size=$limit
    else
      until printf '\n%s\n' "heddle: some output is missing here, because the node could not write it" >>"$1"; do pause; done
      size=$(wc -c <"$1")
    fi
  done
}

# Sleeps without a fork. Nothing arrives on descriptor 3 during a copy, and its end means that the shim has died.
pause() {
  read -r -t 0.02 <&3
  (($? > 128)) || exit
}

# Opens the container's standard input as descriptor 3. The copier opens the FIFO again after an agent's death, and
# stops when it is removed. A pipe without a name follows it, since to open /dev/stdin would wait for a FIFO's writer.
open_input() {
  mkfifo -m 600 "$input" || exit
  exec 3< <(
    exec </dev/null 6>&- 7>&- 8>&-
    while [[ -p $input ]] && cat "$input"; do :; done
  )
  [[ -z $1 ]] || chown "$1" /dev/fd/3
}

# A status line goes to the run file, for a later agent, and to the agent that started this shim, if that still lives.
report() {
  echo "$1" >&9
  echo "$1"
}

# Descriptors:  4, 5  the container's stdout and stderr    6, 7  log paths, to the two copiers
#               8     the copiers' lines, one per stream   9     the run file
serve() {
  pipes=$1
  # The agent's death must not end the shim.
  trap '' PIPE
  # This and `reset_attributes` are done once, for all of this shim's containers.
  chrt --other --pid 0 $$
  ionice --class 0 --pid $$
  mkfifo -m 600 "$pipes.stdout" "$pipes.stderr" "$pipes.copied" || exit
  # A container that opens /dev/stdout opens the FIFO again, which only its owner may.
  [[ -z $2 ]] || chown "$2" "$pipes.stdout" "$pipes.stderr"
  exec 8<>"$pipes.copied"
  exec 6> >(copy_stream stdout >/dev/null)
  exec 7> >(exec 6>&- && copy_stream stderr >/dev/null)
  reset_attributes

  while read_invocation; do
    printf '%s\n%s' "${#log}" "$log" >&6 && printf '%s\n%s' "${#log}" "$log" >&7 || exit
    if [[ $input ]]; then open_input "$2"; else exec 3</dev/null; fi
    exec 4>"$pipes.stdout" 5>"$pipes.stderr" 9>>"$run_file" || exit
    # Job control gives the container a process group of its own. With it still on, `wait` would return at a SIGSTOP.
    set -m
    {
      trap - PIPE
      launch
    } <&3 >&4 2>&5 3<&- 4>&- 5>&- 6>&- 7>&- 8>&- 9>&- &
    set +m
    exec 3<&- 4>&- 5>&-
    report "started $!"
    wait $!
    report "exited $?"
    read -r <&8 && read -r <&8
    report drained
    exec 9>&-
  done
}

case $1 in
  serve) serve "$2" "$3" ;;
  launch) read_invocation <&3 && exec 3<&- && { reset_attributes 2>/dev/null; launch; } ;;
esac
