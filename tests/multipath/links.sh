# shellcheck shell=bash
# Two made-up hosts, as 10.0.N.1 and 10.0.N.2 on two links, set up with the commands that datinfo
# prints. The first has eth0 and eth1, and the second ens3 and ens4. The caller sets `build`.

# shellcheck source=tests/drop_in/hosts.sh
source "${BASH_SOURCE%/*}/../drop_in/hosts.sh"

add_second_host 10.0.1 >/dev/null
ip link add eth1 type veth peer name ens4 netns "${on_second[1]#--net=}"
ip address add 10.0.2.1/24 dev eth1
ip link set eth1 up
"${on_second[@]}" bash -ec 'ip address add 10.0.2.2/24 dev ens4; ip link set ens4 up'

# shellcheck disable=SC2154
follow_datinfo() { "$@" "$build/bin/datinfo" soft | grep -o 'ip mptcp .*' | "$@" sh -e; }
follow_datinfo env || { echo "skipped: the kernel's MPTCP does not serve" && exit 77; }
follow_datinfo "${on_second[@]}"
