# awk -f table.awk RESULTS PAGE: prints PAGE with a new table between its two markers.
function figure(value) { return sprintf(value >= 100 ? "%.0f" : "%.3g", value) }

BEGIN { FS = "|" }

NR == FNR {
  unit = $4 == "us" ? "µs" : $4 == "1/s" ? "a second" : $4
  verdict = $5 == "" ? "" : $5 ($8 >= $5 ? ", met" : ", **missed**")
  ratio = sprintf($8 < $5 && $8 + 0.005 >= $5 ? "%.3f" : "%.2f", $8) # a miss is not rounded up to its target
  table = table sprintf("| %s | %s | %s %s | %s | %s | %s | %s |\n", $1, $2, figure($6), unit, $3, figure($7), ratio, verdict)
  next
}

/^<!-- end of table -->/ { replacing = 0 }
!replacing { print }
/^<!-- table written by benchmarks\/run -->/ {
  replacing = 1
  printf "| Path | Work | Ours | Against | Its figure | Ratio | Target |\n|-|-|-|-|-|-|-|\n%s", table
}
