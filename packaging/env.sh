# shellcheck shell=sh
# Source this file to use the opendat that it was unpacked with:  . FOLDER/env.sh

if [ -n "${BASH_VERSION-}" ]; then
  eval 'opendat_file=${BASH_SOURCE[0]}'
elif [ -n "${ZSH_VERSION-}" ]; then
  eval 'opendat_file=${(%):-%x}'
else
  # A plain sh does not tell the name of the file that it is reading, but has it open.
  opendat_file=
  read -r opendat_process opendat_open </proc/self/stat
  for opendat_open in "/proc/$opendat_process/fd"/*; do
    opendat_open=$(readlink "$opendat_open") || continue
    if [ -e "${opendat_open%/env.sh}/lib/libdaplosoft.so.2" ]; then opendat_file=$opendat_open; fi
  done
fi
opendat_root=$(readlink -f -- "$opendat_file") || opendat_root=
opendat_root=${opendat_root%/*}

# opendat_prepend VARIABLE FOLDER. It leaves no empty element, which would mean the current folder.
opendat_prepend() {
  eval "opendat_list=\${$1-}"
  case $opendat_list in
    "$2" | "$2":*) ;;
    '') opendat_list=$2 ;;
    *) opendat_list=$2:$opendat_list ;;
  esac
  export "$1=$opendat_list"
}

opendat_problem=
case $opendat_root in
  *[:\;]*) opendat_problem="a search path cannot hold $opendat_root; rename it without : and ;" ;;
esac
if [ ! -e "$opendat_root/lib/libdaplosoft.so.2" ]; then
  opendat_problem="env.sh is not beside the archive's lib folder; put that folder in LD_LIBRARY_PATH"
fi
if [ -z "$opendat_problem" ]; then
  opendat_prepend LD_LIBRARY_PATH "$opendat_root/lib"
  opendat_prepend PATH "$opendat_root/bin"
  opendat_prepend CPATH "$opendat_root/include"
  opendat_prepend LIBRARY_PATH "$opendat_root/lib"
  opendat_prepend PKG_CONFIG_PATH "$opendat_root/lib/pkgconfig"
  opendat_prepend CMAKE_PREFIX_PATH "$opendat_root"
  # Without MANPATH, man finds the pages through PATH, and setting it would hide the system's.
  if [ -n "${MANPATH-}" ]; then opendat_prepend MANPATH "$opendat_root/share/man"; fi
fi

unset -f opendat_prepend
unset opendat_file opendat_process opendat_open opendat_root opendat_list
if [ -n "$opendat_problem" ]; then
  printf 'opendat: %s\n' "$opendat_problem" >&2
  unset opendat_problem
  return 1
fi
unset opendat_problem
