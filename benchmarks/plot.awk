# awk -f plot.awk RESULTS: an SVG of each row's ratio, on a logarithmic axis from 1/8 to 32.
function x_of(ratio) {
  ratio = ratio < 0.125 ? 0.125 : ratio > 32 ? 32 : ratio
  return 680 + 50 * log(ratio) / log(2)
}

BEGIN { FS = "|" }

{
  y = 30 + 22 * NR
  left = $8 < 1 ? x_of($8) : x_of(1)
  right = $8 < 1 ? x_of(1) : x_of($8)
  rows = rows sprintf("<text x='10' y='%d'>%s: %s, against %s</text>\n", y + 12, $1, $2, $3)
  rows = rows sprintf("<rect x='%.1f' y='%d' width='%.1f' height='16' fill='%s'/>\n", left, y, right - left, $8 < 1 ? "#d55e00" : "#0072b2")
  if ($5 != "") rows = rows sprintf("<path d='M%.1f %d v20' stroke='black' stroke-width='2'/>\n", x_of($5), y - 2)
  rows = rows sprintf("<text x='990' y='%d' text-anchor='end'>%.2f</text>\n", y + 12, $8)
}

END {
  height = 62 + 22 * NR
  printf "<svg xmlns='http://www.w3.org/2000/svg' width='1000' height='%d' font-family='sans-serif' font-size='12'>\n", height
  print "<rect width='100%' height='100%' fill='white'/>"
  print "<text x='10' y='20' font-size='14' font-weight='bold'>Our speed over the other's; a black mark is the target</text>"
  for (tick = 0.125; tick <= 32; tick *= 2) {
    printf "<path d='M%.1f 46 V%d' stroke='%s'/>", x_of(tick), height - 8, tick == 1 ? "#555" : "#ddd"
    printf "<text x='%.1f' y='40' text-anchor='middle'>%s</text>\n", x_of(tick), tick < 1 ? "1/" 1 / tick : tick
  }
  printf "%s</svg>\n", rows
}
