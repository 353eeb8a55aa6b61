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

# Builds a copy of the examples against an install, both ways, and runs the install's own programs.
installed() {
  local prefix=$logs/prefix flags source libdir
  cmake --install "$build" --prefix "$prefix" >/dev/null
  cp -r "${BASH_SOURCE%/*}/../../examples" "$logs/examples"
  cmake -G Ninja -S "$logs/examples" -B "$logs/by-cmake" -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
  cmake --build "$logs/by-cmake" >/dev/null
  PATH=$logs/by-cmake:$PATH example_block

  libdir=$(find "$prefix" -name libdat2.so.2 -printf %h)
  read -ra flags < <(PKG_CONFIG_PATH=$libdir/pkgconfig pkg-config --cflags --libs dat2)
  mkdir "$logs/by-pkg-config"
  for source in pingpong exchange; do
    "$CC" -o "$logs/by-pkg-config/$source" "$logs/examples/$source.c" "${flags[@]}"
    PATH=$logs/by-pkg-config:$PATH LD_LIBRARY_PATH=$libdir "example_$source"
  done
  PATH=$prefix/bin:$PATH classic_briefly
}
