#!/bin/sh
# Runs a job with nothing but kcat, and prints the replies up to its end. See docs/protocol.md.
#
#     sh submit.sh localhost:9092 hello
set -eu
brokers=$1 id=$2 prefix=${3:-heddle.}

job='{"id": "main", "launch": {"command": ["echo", "hi"]}}'
echo "{\"application\": \"$id\", \"user\": \"$(id -un)\", \"body\": {\"type\": \"Submit\", \"requests\": [$job]}}" |
  kcat -P -b "$brokers" -t "${prefix}requests" -k "$id"

# Other callers' replies may be in Avro, so grep must take its input as text.
until replies=$(kcat -C -b "$brokers" -t "${prefix}replies" -o beginning -e -q | grep -aF "{\"application\":\"$id\",") &&
  echo "$replies" | grep -qE '"type":"(Finished|Refused)"'; do
  sleep 1
done
echo "$replies"
