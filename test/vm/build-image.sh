#!/usr/bin/env bash
# Builds the guest of `make test-vm` in the folder $1: Debian 12, which has systemd 252 and cgroup version 2.
# It needs root and debootstrap. DEBIAN_MIRROR replaces debootstrap's own choice of a mirror.
set -euo pipefail
image=$1
partial=$image.partial
root=$partial/root
rm -rf "$partial"
mkdir -p "$root"

packages=systemd-sysv,udev,dbus,kmod,tiny-initramfs,bubblewrap,procps,openssl,unzip,python3,libatomic1
debootstrap --variant=minbase --include="$packages" bookworm "$root" ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"}
# The kernel's installer needs /proc, whose mount goes with this namespace.
DEBIAN_FRONTEND=noninteractive unshare --mount --pid --fork --mount-proc="$root/proc" chroot "$root" \
  apt-get install -y -qq --no-install-recommends linux-image-cloud-amd64
chroot "$root" apt-get clean
echo guest >"$root/etc/hostname"
echo '127.0.0.1 localhost guest' >"$root/etc/hosts"

cp "$root"/boot/vmlinuz-* "$partial/kernel"
# The installer's own initrd has the modules for the host's disk, not for the guest's.
chroot "$root" mktirfs -o /initrd -m no -M no --include-modules=virtio_pci,virtio_blk "$(ls "$root/lib/modules")"
mv "$root/initrd" "$partial/initrd"
mkfs.ext4 -q -d "$root" "$partial/root.ext4" 3G
rm -rf "$root"
mv "$partial" "$image"
