# shellcheck shell=bash
# Bash completion for kbench. Flags, families and shapes are asked of the program itself.

_kbench() {
  local program=$1 current=$2 previous=$3 words commands="list new trace compare report export merge nightly doctor" command=()
  [[ " $commands " == *" ${COMP_WORDS[1]} "* ]] && command=("${COMP_WORDS[1]}")
  case $previous in
    --kernel) words="all $("$program" list | grep -o '^[a-z0-9_]*')" ;;
    --shape) words=$("$program" list --shape '*' | awk '/^  [^ ]+ +[a-z,]+ +[A-Za-z]+=/ { print $1 }') ;;
    --impl | --baseline) words=$("$program" list | awk '/^  [a-z0-9_]+  / && $1 != "implementation" { print $1 }') ;;
    --mode) words="smoke headline full edge" ;;
    --timer) words="graph stream event wall" ;;
    --pass) words="forward forward+backward backward" ;;
    --cache) words="cold warm" ;;
    --device) words="0 all cpu" ;;
    --backend) words="source installed" ;;
    --format)
      words="csv markdown google-benchmark github-action bencher"
      [[ ${command[*]} == compare ]] && words="table markdown json"
      ;;
    *)
      if [[ $current == -* ]]; then
        words=$("$program" "${command[@]}" --help | grep -o -- '--[a-z][a-z-]*')
      elif ((COMP_CWORD == 1)); then
        words=$commands
      fi
      ;;
  esac
  # Only the last item of a list is completed.
  local head=${current%"${current##*,}"}
  mapfile -t COMPREPLY < <(compgen -P "$head" -W "$words" -- "${current##*,}" | sort -u)
}

complete -o default -F _kbench kbench
