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

datperf_targets() {
  local target operation
  for target in spins polls; do
    start client datperf --local -P "$ia" --target "$target" -t latency,bandwidth,completion -n 6 -s 5000 -e 2 -d 1
    ends client 0
    for operation in write read fetch-add cmp-swap; do
      said client "latency +$operation +[0-9]+ +6 .*bandwidth +$operation +[0-9]+ +6 .*completion +$operation +[0-9]+ +6 "
    done
    [[ $(<"$logs/client.out") != *@(send|write-imm)* ]] || fail "--target measured a two-sided operation"
  done
  start client datperf --local -P "$ia" --target polls -t latency -o write --lead 70K -n 6 -s 1,4K -d 1
  ends client 0 "write +1 +6 .*write +4096 +6 "
  start client datperf --local -P "$ia" --target sleeps -t completion -o write -n 3 -s 8
  ends client 0 "completion +write +8 +3 "
  start client datperf --local -P "$ia" --target stops -t completion -n 2 -s 8 -d 1
  ends client 0 "completion +write +8 +2 .*completion +cmp-swap +8 +2 "
  local before=${EPOCHREALTIME/[.,]/}
  start client datperf --local -P "$ia" --target stops --polling-ms 100 -t completion -o write -n 2 -s 8
  ends client 0 "completion +write +8 +2 "
  ((${EPOCHREALTIME/[.,]/} - before >= 200000)) || fail "the target did not poll twice for 100 ms"
}

datperf_corrupted() {
  corrupting "write 1000"
  start client "${damage[@]}" datperf --local -P "$ia" -t bandwidth -o write -s 1000 -n 1
  ends client 1 "corrupt data"
  start client "${damage[@]}" datperf --local -P "$ia" -t completion -o write -s 1000 -n 1 --target stops
  ends client 1 "corrupt data in the last transfer"
  start client "${damage[@]}" datperf --local -P "$ia" -t latency -o write -s 8 --lead 1000 -n 1 --target polls
  ends client 1 "corrupt data in the last leading write"
  start client "${damage[@]}" datperf -P "$ia" --threads 1 --stream 1000 -n 1
  ends client 1 "corrupt data"
  damage=()
}
