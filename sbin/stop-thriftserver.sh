#!/usr/bin/env bash
# Stops the server that start-thriftserver.sh started, and returns once it has drained.
# Pass the --name that it was started with, if any.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/daemon.sh"

if is_running; then
  echo "Stopping $instance"
  kill -TERM "$pid"
  while is_running; do sleep 0.05; done
else
  echo "$instance is not running."
  for pid_file in "${pid_file%"${instance#firesteel-}.pid"}"*.pid; do
    if is_running; then echo "$(basename "$pid_file" .pid) is. To stop it, pass its --name."; fi
  done
  exit 0
fi
rm -f "$pid_file"
