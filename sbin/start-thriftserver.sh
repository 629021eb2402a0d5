#!/usr/bin/env bash
# Starts `firesteel serve` as a daemon with the given flags, and returns once it listens.
# Servers with different values of --name run side by side.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/daemon.sh"

binary=$(command -v "${FIRESTEEL_BIN:-$home/target/release/firesteel}" || command -v "${FIRESTEEL_BIN:-firesteel}") || {
  echo "There is no firesteel binary. Run 'cargo build --release', or set FIRESTEEL_BIN." >&2
  exit 1
}

if [[ ${1:-} == --help || ${1:-} == -h || -n ${SPARK_NO_DAEMONIZE+set} ]]; then
  exec "$binary" serve "$@"
fi

if is_running; then
  echo "$instance is running as process $pid. Stop it first, or give this one another --name." >&2
  exit 1
fi

mkdir -p "$log_dir" "$(dirname "$pid_file")"
for ((old = ${SPARK_LOG_MAX_FILES:-5}; old > 1; old--)); do
  if [[ -f $log_file.$((old - 1)) ]]; then mv "$log_file.$((old - 1))" "$log_file.$old"; fi
done
if [[ -f $log_file ]]; then mv "$log_file" "$log_file.1"; fi
: >"$log_file"

# Job control gives the server a process group of its own, out of reach of the terminal's Ctrl-C.
set -m
nohup "$binary" serve "$@" >>"$log_file" 2>&1 </dev/null &
pid=$!
set +m
echo "$pid" >"$pid_file"

until grep ' is listening: ' "$log_file"; do
  if ! kill -0 "$pid" 2>/dev/null; then
    cat "$log_file" >&2
    rm -f "$pid_file"
    exit 1
  fi
  sleep 0.05
done
echo "The log is $log_file"
