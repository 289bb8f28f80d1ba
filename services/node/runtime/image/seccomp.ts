// A container has no capabilities, so most dangerous calls fail anyway. These are the ones that need none, or that have
// often been the way into the kernel. A list of what is allowed would take runc longer to compile than all else it does.

const refused = `
  acct add_key bpf clock_settime delete_module fanotify_init finit_module fsconfig fsmount fsopen fspick init_module
  io_uring_enter io_uring_register io_uring_setup ioperm iopl kexec_file_load kexec_load keyctl lookup_dcookie mount
  mount_setattr move_mount open_by_handle_at open_tree perf_event_open pivot_root quotactl reboot request_key setns
  settimeofday swapoff swapon syslog umount2 unshare uselib userfaultfd`;

const eperm = 1;
const enosys = 38;
const cloneNewUser = 0x1000_0000;

/** In the form of the OCI runtime specification. A call by another architecture's convention ends the process. */
export const seccompFilter = {
  defaultAction: "SCMP_ACT_ALLOW",
  syscalls: [
    { names: refused.trim().split(/\s+/), action: "SCMP_ACT_ERRNO", errnoRet: eperm },
    // In a user namespace of its own, a process would have every capability.
    {
      names: ["clone"],
      action: "SCMP_ACT_ERRNO",
      errnoRet: eperm,
      args: [{ index: 0, op: "SCMP_CMP_MASKED_EQ", value: cloneNewUser, valueTwo: cloneNewUser }],
    },
    // A filter cannot read its flags. C libraries fall back to clone.
    { names: ["clone3"], action: "SCMP_ACT_ERRNO", errnoRet: enosys },
  ],
} as const;
