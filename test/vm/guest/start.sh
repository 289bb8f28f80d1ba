#!/usr/bin/env bash
# The guest's only job: installs Heddle from /opt, connects to the host's Kafka, and runs the script named $1.
exec >/dev/ttyS0 2>&1
trap 'printf "\nexit status of the script: %s\n" $?; sleep 1' EXIT
set -eua
# shellcheck source=/dev/null
. /opt/settings
HOME=/root

ln -s /opt/node /usr/local/bin/node
chmod +x /opt/heddle/dist/cli/main.js
ln -s /opt/heddle/dist/cli/main.js /usr/local/bin/heddle

# The broker tells clients that it is on loopback. QEMU shows the host's loopback as 10.0.2.2.
port=${KAFKA_BROKERS#*:}
modprobe virtio_net
printf '[Match]\nName=eth0\n[Network]\nAddress=10.0.2.15/24\nGateway=10.0.2.2\n' >/etc/systemd/network/host.network
systemctl start systemd-udevd systemd-udev-trigger systemd-networkd
/lib/systemd/systemd-networkd-wait-online --any --timeout 600
systemd-run --quiet --socket-property="ListenStream=127.0.0.1:$port" /lib/systemd/systemd-socket-proxyd "10.0.2.2:$port"

cd /opt/heddle
"test/vm/guest/$1.sh"
