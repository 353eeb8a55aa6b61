# shellcheck shell=bash disable=SC2154
# The cases of `run` for the examples.

example_pingpong() {
  start server pingpong "$ia" && await server waiting
  start client pingpong "$ia" "$host"
  ends client 0 "1000 round trips"
  ends server 0
}

example_exchange() {
  start job exchange "$ia" 4
  ends job 0 "4 ranks exchanged messages and took 30 tickets"
}

# block ROLE INPUT OUTPUT ARGUMENT...
block() {
  # shellcheck disable=SC2016
  start "$1" bash -c 'exec block_client "${@:2}" <"$0" >"$1"' "$2" "$3" "$ia" "$host" "${@:4}"
}

example_block() {
  head -c 200001 /dev/urandom >"$logs/first"
  head -c 99999 /dev/urandom >"$logs/second"
  truncate -s 300000 "$logs/disk"
  start server block_server "$ia" "$logs/disk" && await server waiting
  block first "$logs/first" /dev/null write 0
  block second "$logs/second" /dev/null write 200001
  ends first 0
  ends second 0
  block client "$logs/second" /dev/null write 299999
  ends client 1 "passes the end"
  block client /dev/null "$logs/copy" read 0 300000
  ends client 0
  cat "$logs/first" "$logs/second" | cmp - "$logs/disk" || fail "the file is not what was written"
  cmp "$logs/disk" "$logs/copy" || fail "the copy is not what the file holds"
  kill "${running[server]}"
  ends server 143
}
