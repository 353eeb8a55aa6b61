# shellcheck shell=bash
# Made-up hosts: namespaces with an /etc of their own, no RDMA device, and only the links that a
# test makes. Sourcing this runs the script again inside the first of them.

PATH+=:/usr/sbin:/sbin
if [[ ! ${ON_MADE_UP_HOST:-} ]]; then
  if ((EUID == 0)) && unshare -mn setpriv --reuid 50000 true 2>/dev/null; then
    ON_MADE_UP_HOST=as-root exec unshare -mn "$0" "$@"
  fi
  unshare -rmn true || { echo "skipped: this user cannot make namespaces" && exit 77; }
  ON_MADE_UP_HOST=as-owner exec unshare -rmn "$0" "$@"
fi
if [[ $ON_MADE_UP_HOST == as-root ]]; then
  as_ordinary_user=(setpriv --reuid 50000 --regid 50000 --clear-groups)
else
  as_ordinary_user=(unshare --map-user=50000 --map-group=50000)
fi
as_ordinary_user+=(prlimit --nofile=1024 --memlock=65536)

# shellcheck source=tests/programs/harness.sh
source "${BASH_SOURCE%/*}/../programs/harness.sh"
unset "${!DAT_@}" "${!DAPL_@}"
cp /etc/ld.so.cache "$logs"
for folder in /etc /usr/local/etc /sys/class; do mount -t tmpfs -o mode=755 made-up $folder; done
cp "$logs/ld.so.cache" /etc
ip link set lo up

# add_link NAME ADDRESS...: an interface that is up and leads nowhere.
add_link() {
  local address
  ip link add "$1" type veth peer name "to-${1:0:12}"
  ip link set "$1" up
  ip link set "to-${1:0:12}" up
  for address in "${@:2}"; do add_address "$1" "$address"; done
}

# add_bridge NAME ADDRESS: with one container on it.
add_bridge() {
  local port=port$((++bridges))
  ip link add "$1" up type bridge
  add_link $port
  ip link set $port master "$1"
  add_address "$1" "$2"
}
bridges=0

add_address() {
  if [[ $2 == *:* ]]; then ip address add "$2" dev "$1" nodad; else ip address add "$2" dev "$1"; fi
}

# add_second_host NET: joins eth0 to it, as NET.1 and NET.2. `on_second` runs a command there.
add_second_host() {
  start second unshare -n bash -c 'echo "process $$" && exec sleep 1000'
  await second process
  local process
  read -r _ process <"$logs/second.out"
  on_second=(nsenter --net="/proc/$process/ns/net")
  ip link add eth0 type veth peer name ens3 netns "$process"
  ip address add "$1.1/24" dev eth0
  ip link set eth0 up
  "${on_second[@]}" bash -ec "ip address add $1.2/24 dev ens3; ip link set ens3 up; ip link set lo up"
}

# lines ROLE COUNT
lines() { (($(wc -l <"$logs/$1.out") == $2)) || fail "the $1 did not print $2 line(s)"; }
