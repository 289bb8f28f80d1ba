#!/usr/bin/env bash
# Becomes runc for one container. It runs as the agent, in the container's cgroup, and in a mount namespace that
# belongs to this container alone, so nothing that it mounts needs to be cleaned up.
#
#   run RUNC OVERLAY_OPTIONS [SOURCE...]   Start the container. The working folder has lower, upper, work and bundle.
#   exec RUNC                              Run one more process in it. The working folder is the bundle.
#
# The JSON for runc holds secrets. It comes in the variables part_000, part_001 and so on, and is never on a disk.
# `as_user` is a command that runs the rest of its arguments as the container's account.

# The agent knows such a message by its prefix and its status, as in shim.sh.
fail() {
  printf 'heddle: %s\n' "$1" >&2
  exit 126
}

print_json() {
  for part in "${!part_@}"; do printf %s "${!part}"; done
}

mount_here() {
  mount --no-mtab --no-canonicalize "$@"
}

# runc mounts as root, and the user may swap a folder for a link at any time. So the folder is held as the working
# folder while it is checked, and mounted from there.
hold_source() (
  # shellcheck disable=SC2086,SC2154
  cd -P -- "$1" && [[ $PWD == "$1" ]] && $as_user test "$1/." -ef . &&
    mount_here --rbind -o X-mount.mkdir . "$2"
)

run() {
  runc=$1 overlay_options=$2 bundle=$PWD/bundle layers=lowerdir=lower,upperdir=upper,workdir=work
  shift 2
  # With the cgroups read-only, a rootless runc makes none. The container then stays in the one that the agent made,
  # and is limited, measured, frozen and ended just as a plain process is.
  mount_here --all -t cgroup,cgroup2 -o remount,bind,ro || fail 'the node cannot hide its cgroups from runc'
  mount_here -t tmpfs -o mode=700 none bundle || fail 'the node cannot mount a tmpfs'
  mount_here -t overlay -o "X-mount.mkdir,nodev,nosuid,$layers,$overlay_options" none bundle/rootfs ||
    fail 'the node cannot mount its image'
  for ((number = 0; $# > 0; number++)); do
    hold_source "$1" "$bundle/mounts/$number" 2>/dev/null ||
      fail "its mount number $((number + 1)) is not a folder that this node allows and that its user can reach"
    shift
  done
  cd bundle && print_json >config.json || exit
  unset "${!part_@}"
  exec "$runc" --rootless=true --root=state run container
}

case $1 in
  run) run "${@:2}" ;;
  exec)
    exec 3< <(print_json)
    unset "${!part_@}"
    exec "$2" --rootless=true --root=state exec --process=/dev/fd/3 container
    ;;
esac
