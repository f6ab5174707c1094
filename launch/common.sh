# shellcheck shell=bash
# What the launchers share. Each takes [--dry-run] [its own options] -- [audit-jax's arguments], and has its help as
# the comment at its top.

fail() {
  echo "Error: $*" >&2
  exit 2
}

# Sets dry_run, and the arrays `options` and `arguments`. A --dry-run counts on either side of the --.
parse() {
  local word past=
  dry_run='' options=() arguments=()
  for word; do
    case $past:$word in
      *:--dry-run) dry_run=1 ;;
      :--help | :-h) sed -n '1d; /^#/!q; s/^# \{0,1\}//p' "$0" && exit ;;
      :--) past=1 ;;
      :*) options+=("$word") ;;
      *) arguments+=("$word") ;;
    esac
  done
  given '--config=*' || given --config ||
    fail "Give audit-jax's arguments after --, as in: $0 -- --config=configs/arith_scale.py"
}

# Whether one of audit-jax's arguments matches the pattern.
given() {
  local word
  for word in "${arguments[@]}"; do
    # shellcheck disable=SC2053
    if [[ $word == $1 ]]; then return; fi
  done
  return 1
}

# Prints words as one line, from which any POSIX shell reads the same words.
quote() {
  local word line='' apostrophe="'\\''"
  for word; do
    [[ $word =~ ^[A-Za-z0-9_./:=,@%+-]+$ ]] || word="'${word//\'/$apostrophe}'"
    line+=" $word"
  done
  printf '%s\n' "${line# }"
}

# Refuses to start without a program. A dry run needs none.
need() {
  [[ $dry_run ]] || command -v "$1" >/dev/null || fail "$1 is not on the PATH. $2"
}

run() {
  if [[ $dry_run ]]; then quote "$@"; else "$@"; fi
}
