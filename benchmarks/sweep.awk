# awk -v medians=FILE -f sweep.awk SAMPLES: prints a table for each work, and then the findings.
# A sample is "REPEAT PATH WORK BUILD BYTES MICROSECONDS". FILE gets "PATH WORK BYTES MICROSECONDS".
function size_name(bytes) {
  return bytes >= 2 ^ 20 ? bytes / 2 ^ 20 " MiB" : bytes >= 1024 ? bytes / 1024 " KiB" : bytes " B"
}

function median(path, work, build, bytes,    sorted, n, place, time) {
  for (n = 1; n <= repeats; n++) {
    time = times[n, path, work, build, bytes]
    for (place = n; place > 1 && sorted[place - 1] > time; place--) sorted[place] = sorted[place - 1]
    sorted[place] = time
  }
  return sorted[int((repeats + 1) / 2)]
}

function best_median(path, work, bytes,    build, time, best) {
  for (build = 1; build <= builds[path, work]; build++) {
    time = median(path, work, build, bytes)
    if (build == 1 || time < best) best = time
  }
  return best
}

# Beyond the noise: by more than a tenth, in four of five repeats. Speeds are compared within a repeat.
function is_slower(work, path, bytes, other_path, other_bytes,    n, count) {
  for (n = 1; n <= repeats; n++)
    count += times[n, path, work, 1, bytes] > 1.1 * times[n, other_path, work, 1, other_bytes]
  return 5 * count >= 4 * repeats
}

function examine(path, work, bytes, time) {
  if (bytes < largest && is_slower(work, path, bytes, path, 2 * bytes)) {
    cliffs = cliffs sprintf("  %s %s: %s takes %.3f us, %s %.3f\n", path, work, size_name(bytes), time,
                            size_name(2 * bytes), best_median(path, work, 2 * bytes))
  }
  if (path != "default" || !(("rings", work) in builds)) return
  has_both = 1
  if (is_slower(work, path, bytes, "rings", bytes)) {
    losses = losses sprintf("  %s, %s: %.3f us against %.3f\n", work, size_name(bytes), time,
                            best_median("rings", work, bytes))
  }
}

{
  if (!($3 in path_count)) works[++work_count] = $3
  if (!(($2, $3) in builds)) paths[$3, ++path_count[$3]] = $2
  repeats = $1
  builds[$2, $3] = $4
  largest = $5
  times[$1, $2, $3, $4, $5] = $6
}

END {
  for (w = 1; w <= work_count; w++) {
    work = works[w]
    printf "%-18s", work ", us"
    for (p = 1; p <= path_count[work]; p++) printf "%10s", paths[work, p]
    for (bytes = 8; bytes <= largest; bytes *= 2) {
      printf "\n%18s", size_name(bytes)
      for (p = 1; p <= path_count[work]; p++) {
        path = paths[work, p]
        time = best_median(path, work, bytes)
        printf "%10.3f", time
        print path, work, bytes, time >medians
        if (path !~ /^ucx/) examine(path, work, bytes, time)
      }
    }
    print "\n"
  }
  printf "Cliffs:%s", cliffs == "" ? " none\n" : "\n" cliffs
  if (has_both) printf "The default is slower than rings only:%s", losses == "" ? " nowhere\n" : "\n" losses
}
