# shellcheck shell=bash
# Starts programs and judges how they end. The caller sets `build` and `ia`.

readonly kLimit=100
logs=$(mktemp -d)
declare -A running=()

finish() {
  ((${#running[@]} == 0)) || kill "${running[@]}" 2>/dev/null || true
  rm -rf "$logs"
}
trap finish EXIT

fail() {
  tail -v -n 40 "$logs"/*.out
  echo "FAILED: $1"
  exit 1
}

trap 'fail "stopped by a signal"' TERM

# Runs this script again in a network namespace of its own, since the programs use fixed ports.
isolate() {
  [[ ! ${ISOLATED:-} ]] || return 0
  rm -rf "$logs"
  if ! unshare -rn true; then
    echo "skipped: this user cannot make a network namespace"
    exit 77
  fi
  ISOLATED=yes PATH+=:/usr/sbin:/sbin exec unshare -rn \
    bash -c 'ip link set lo up && exec "$@"' - "$0" "$@"
}

# start ROLE [NAME=value...] COMMAND...: in the background, with its output in $logs/ROLE.out.
start() {
  local role=$1
  shift
  echo "$role: $*"
  : >"$logs/$role.out"
  timeout -k 2 $kLimit env "$@" >>"$logs/$role.out" 2>&1 &
  running[$role]=$!
}

# said ROLE REGEX
said() { [[ $(<"$logs/$1.out") =~ $2 ]] || fail "the $1 never said: $2"; }

# await ROLE TEXT
await() {
  until [[ $(<"$logs/$1.out") == *"$2"* ]]; do
    kill -0 "${running[$1]}" 2>/dev/null || {
      said "$1" "$2"
      break
    }
    sleep 0.02
  done
}

# ends ROLE STATUS [REGEX...]
ends() {
  local role=$1 wanted=$2 status=0 pattern
  shift 2
  wait "${running[$role]}" || status=$?
  unset "running[$role]"
  ((status == wanted)) || fail "the $role exited with $status, not $wanted"
  for pattern; do said "$role" "$pattern"; done
}
