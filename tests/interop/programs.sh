# shellcheck shell=bash disable=SC2034,SC2154
# What `pair` knows about each program: how to start it, and what it prints when all went well.

readonly kComplaint='\berr|fail|unexpected|mismatch|invalid|unknown|time(d )?out|\bbad\b|abort|wrong|reject|warning|cannot'
# The limit test posts receives until one is refused. dtest warns, and waits again, when its CNO
# was triggered by another EVD than the one that it wants.
readonly kHarmless='dat_ep_post_recv fails: DAT_INSUFFICIENT_RESOURCES|CNO notification: without EVD'
readonly kFigures='latency|MB/sec|CPS|Total WQE'

# On a busy machine, dtestcm's server on Debian's provider fails so, whatever its client.
readonly kStockServerRace='Error disconnect_eps: DAT_INVALID_HANDLE'
# A worker of Debian's dapltest counts itself out before its last use of the test's state. If it
# loses its CPU there, the server lists its record as a leak and frees that state under it. The heap
# is then corrupt, whatever the provider.
readonly kDapltestRace='MemType:THREAD'

given() { [[ " ${arguments[*]} " == *" $1 "* ]]; }

# The word after an option.
value_of() { [[ " ${arguments[*]} " =~ \ $1\ ([^ ]+) ]] && echo "${BASH_REMATCH[1]}"; }

has_server() { ! given "-T L"; }

# pauses_of SIDE: the variables of pauses.c that it needs. Each keeps it out of a race that its peer
# loses when kept off the CPU, with Debian's libraries at both ends too.
pauses_of() {
  # A server gives its address before it listens, and Debian's provider tries only once.
  [[ $1 != client || ${spec[client]} != *,stock?(-provider)?(,*) ]] || echo PAUSE_BEFORE_FIRST_CONNECT
  # dtestcm sends nothing, and soft has neither race below.
  [[ $program != dtestcm && $ia != soft ]] || return 0
  # siw overlooks data that arrives before its accept has returned.
  [[ $1 != client || ${spec[server]} != lab-siw* ]] || echo PAUSE_ONCE_CONNECTED
  # Soft-RoCE and siw fail a delivered send, if its receiver disconnects before they complete it.
  [[ ${spec[$1]} == *our-program* ]] || echo PAUSE_BEFORE_DISCONNECT
}

start_server() {
  if [[ $program == dapltest ]]; then
    start server -T S -D "$ia"
  else
    start server -P "$ia" "${arguments[@]}"
  fi
}

server_ready() {
  case $program in
    dapltest) [[ $(<"$logs/server.out") == *"Service Point Ready"* ]] ;;
    dtestsrq) [[ $(<"$logs/server.out") == *"ready on port"* ]] ;;
    # These announce their TCP port, 15828, before they listen on it.
    *) grep -qE '^ *[0-9]+: 0+:3DD4 0+:0000 0A' /proc/net/tcp ;;
  esac
}

start_client() {
  if [[ $program == dtestx ]] && { given -u || given -U; }; then
    start client -P "$ia" -h "$address" "${arguments[@]}" -c
  elif [[ $program != dapltest ]]; then
    start client -P "$ia" -h "$address" "${arguments[@]}"
  elif has_server; then
    start client "${arguments[@]:0:2}" -D "$ia" -s "$address" "${arguments[@]:2}"
  else
    start client "${arguments[@]:0:2}" -D "$ia" "${arguments[@]:2}"
  fi
}

dismiss_server() {
  [[ $program == dapltest ]] || return 0
  start client -T Q -D "$ia" -s "$address"
  reap client $!
}

# success_lines SIDE: one regular expression a line.
success_lines() {
  case $program in
    dtest)
      echo 'DAPL Test Complete\. PASSED'
      given -w || given -W || echo 'RDMA write buffer contains: (client|server) RDMA write data'
      ;;
    dtestx) echo 'IB extension test - .* test PASSED' ;;
    dtestcm) printf '%s\n' "ALL $(value_of -c || echo 1000) CONNECTED" 'DAPL Connection Test Complete' ;;
    dtestsrq) printf '%s\n' "ALL $(value_of -c || echo 1) CONNECTED" 'SRQ Test Complete' ;;
    dapltest) dapltest_success_lines "$1" ;;
  esac
}

dapltest_success_lines() {
  local object
  case $1.$(value_of -T) in
    server.T) printf '%s\n' 'Transaction Test Finished' 'Exiting' ;;
    server.P) printf '%s\n' 'Finished performance test' 'Exiting' ;;
    client.T) echo "Stats.* $(value_of -t || echo 1) threads, $(value_of -w || echo 1) EPs" ;;
    client.P) echo "Number of Operations +: $(value_of -i || echo 1000)\$" ;;
    client.L)
      for object in IAs PZs CNOs EVDs EPs RSPs PSPs LMRs; do
        echo "$object (opened|created): $(value_of -m || echo 1000)\$"
      done
      printf '%s\n' 'recv buffers posted per EP: [1-9]' 'LMR of 0x40000000 bytes OK'
      ;;
  esac
}
