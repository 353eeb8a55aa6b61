# shellcheck shell=bash disable=SC2154
# The cases of `run` for datperf. They judge its rows, never its figures.

datperf_everything() {
  start client datperf --local -P "$ia" -n 40 -w -s 8,70K -t latency,bandwidth,connect,register \
    --csv "$logs/rows.csv"
  local operation
  ends client 0 "connect +0 +40 " "register +71680 +40 "
  for operation in send write write-imm read fetch-add cmp-swap; do
    said client "latency +$operation +8 +40 "
    said client "bandwidth +$operation +8 +40 "
  done
  (($(wc -l <"$logs/rows.csv") == 24)) || fail "the CSV is not a heading and 23 rows"
}

datperf_two_sides() {
  start server datperf -P "$ia" && await server waiting
  start client datperf -P "$ia" -t bandwidth -o send,write -s 1:4 -n 30 -e 3 -i 2 "$host"
  ends client 0 "send +1 +30 .*send +2 +30 .*write +4 +30 " "2 idle connections"
  ends server 0
}

datperf_threads() {
  local share
  for share in nothing ia evd; do
    start client datperf -P "$ia" --threads 3 --share "$share" -n 40 -s 8,70K
    ends client 0 "threads +send +8 +120 " "threads +send +71680 +120 "
  done
  start client datperf -P "$ia" --threads 2 --stream 1M --wait -T 0.02 --csv "$logs/rows.csv"
  ends client 0 "threads +send +8 +[1-9]" "stream +write +1048576 +[1-9]"
  (($(wc -l <"$logs/rows.csv") == 3)) || fail "the CSV is not a heading and 2 rows"
}

datperf_corrupted() {
  corrupting "write 1000"
  start client "${damage[@]}" datperf --local -P "$ia" -t bandwidth -o write -s 1000 -n 1
  ends client 1 "corrupt data"
  start client "${damage[@]}" datperf -P "$ia" --threads 1 --stream 1000 -n 1
  ends client 1 "corrupt data"
  damage=()
}
