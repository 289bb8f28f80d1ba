#!/usr/bin/env bash
# Runs a cluster from the shipped units, and restarts its agent under a running container.
# shellcheck disable=SC2016 # The containers expand their own variables.
set -eEu
trap 'echo "FAILED: $BASH_COMMAND"; journalctl --no-pager -n 60 -u "heddle-*"; ps -eo time,args | grep heddle' ERR
eventually() {
  local end=$((SECONDS + 1500))
  until "$@"; do ((SECONDS < end)) && sleep 5 || return; done
}
is_ready() { (exec 3<>"/dev/tcp/127.0.0.1/$1" && printf 'GET /readyz HTTP/1.0\r\n\r\n' >&3 && grep -q ' 200 ' <&3) 2>/dev/null; }

useradd --system heddle
install -d -o heddle -m 700 /etc/heddle /var/lib/heddle
cp infra/systemd/*.service /etc/systemd/system/
# Emulated, an agent takes over a minute to start, so by the default timeout each restart would lose the node.
cat >/etc/heddle/cluster.env <<END
HEDDLE_BROKERS=$KAFKA_BROKERS
HEDDLE_TOPIC_PREFIX=$TOPIC_PREFIX
HEDDLE_STORE=sqlite:/var/lib/heddle/store.db
HEDDLE_NODE_TIMEOUT=10m
END
xargs -a /etc/heddle/cluster.env -d '\n' sh -c 'runuser -u heddle -- env "$@" heddle init --key /etc/heddle/key' sh >/dev/null
systemctl daemon-reload
systemctl start heddle-{committer,allocator,gateway,node}
for port in 7401 7402 7403 7404; do eventually is_ready "$port"; done
echo "ok: the four units are ready under $(systemctl --version | head -n 1)"

HEDDLE_TOKEN=$(heddle token issue --key /etc/heddle/key --user alice)
export HEDDLE_TOKEN HEDDLE_URL=http://127.0.0.1:7400
install -d -m 777 /srv/shared
cd /srv/shared
heddle run -q --memory 100Mi -- sh -c '
  group=/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)
  echo $(id -u) $(ulimit -l) $(cat $group/memory.max $group/pids.max) | tee -a starts
  until test -e go; do sleep 1; done
  echo finished; exit 9' >output &
job=$!
eventually test -s starts
test "$(cat starts)" = '2100000000 unlimited 104857600 4096'
echo 'ok: a container has its uid and its limits'

systemctl restart heddle-node
eventually is_ready 7404
first=$(systemctl show --value -p MainPID heddle-node)
kill -9 "$first"
eventually test ! -e "/proc/$first"
eventually is_ready 7404
touch go
wait $job && status=0 || status=$?
test "$status $(wc -l <starts) $(tail -n 1 output)" = '9 1 finished'
echo 'ok: the agent adopts it after a restart, and after kill -9'

heddle run --memory 32Mi -- sh -c 'dd if=/dev/zero bs=100M count=1 | sleep 600' 2>&1 | grep 'more than its 32 MiB'
systemctl is-active --quiet heddle-containers
systemctl is-active --quiet heddle-node
echo 'ok: a container that passes its memory stops no unit'
