# Prints the lines of dtest, dtestx and dapltest that scripts look for, with # for each figure that
# differs from run to run. Fails if a figure does not follow from the others, in its unit.

# Both may have been cut to two decimals.
function agree(what, printed, derived, slack) {
  slack += 0.011 + derived / 100
  if (printed - derived <= slack && derived - printed <= slack) return
  print what " is " printed ", not " derived ", in: " $0 >"/dev/stderr"
  failed = 1
}

function show(line) {
  line = $0
  sub(/^ *[0-9]+/, "PID", line)
  gsub(/= +/, "=", line)
  gsub(/[ \t]+/, " ", line)
  sub(/^ /, "", line)
  sub(/ $/, "", line)
  print line
}

function show_without(pattern) {
  gsub(pattern, "#")
  show()
}

BEGIN { decimal = "-?[0-9]+\\.[0-9]+" }

{ sub(/ -- dtestx?: PASSED$/, "") }

/^== / { print; next }
/validate data|PASSED|FAILED|Error|Running |CONNECTED!|Connected!|DATA CHECK|Server (Name|Net Address)/ &&
  !/^(dapltest|dtestx): PASSED|^Remote / { show(); next }
/ (Server|Client)[ :].*waiting|Service Point Ready|Finished|Exiting|Starting Test|-- Stat/ { show(); next }
/(Limitation Test|Function feature|^Result:|opened:|created:|posted( per EP)?:|^NOTE: 1 MB)/ { show(); next }
/^(Latency|Time Per )|^ +(Mode|Operation Type|Number of|Segment Size|Pipeline)/ { show(); next }
/Local Address/ { sub(/^[0-9]+/, "PID"); sub(/port [0-9]+/, "port #"); addresses = addresses $0 "\n"; next }
/Open_Query.*(PROVIDER_NAME|DEVICE_NAME|MTU)=/ { show_without("\\[[0-9]+\\]"); next }
/Open_Query.*num_attrs/ { show_without("= [0-9]+"); next }
# Debian's dtest may read the buffer before its peer has filled it.
/RDMA (write|read) buffer contains:/ { show_without("contains:.*"); next }

/PingPong/ {
  split(substr($0, index($0, "(") + 1), field, " ")
  agree("the latency", field[8], field[5] / field[1] / 2)
  agree("the rate", field[11], field[3] / field[8])
  show_without(decimal)
  next
}

/direction/ {
  gsub(/= +/, "=")
  total = substr($5, length("Total=") + 1)
  agree("the time of one", substr($7, length("itime=") + 1), total / $10)
  agree("the rate", $13, $10 * $12 / total)
  show_without(decimal)
  next
}

# Debian's dtest repeats this line for each of its four reads.
/: RDMA read: / {
  if ($1 != reader) { reader = $1; show_without(decimal "|[0-9]+ bursts") }
  next
}

/^[0-9]+: .* usec/ {
  if ($2 == "TOTAL:") agree("the total", $3, calls, 0.1)
  calls = $2 == "TOTAL:" ? 0 : calls + ($2 == "connect:" ? 0 : $(NF - 1))
  show_without(decimal)
  next
}

/^Total WQE/ { requests = $4; show_without(decimal); next }
# 25 iterations of 4 operations on 2 endpoints.
/^Total Time/ { seconds = 200 / requests; agree("the time", $4, seconds); show_without(decimal); next }
/^Total .*MB\/Sec/ {
  agree("the rate", $(NF - 1), $(NF - 4) / seconds)
  $(NF - 1) = "#"
  show()
  next
}

# Debian's dapltest drops a zero after the point, so that 2.05 comes out as 2.5.
/^raw:/ {
  agree("the bandwidth", $9 + 0, $8 * $4 * $5 / 1048576, 1)
  show_without(decimal)
  next
}
/^ +(Total Time|Total Data|CPU|Operation Throughput|Bandwidth|Arithmetic|maximum|minimum)/ {
  show_without(decimal)
}

# Our clients may take their IA from the server, and so print its address later than Debian's.
END { printf "%s", addresses; exit failed }
