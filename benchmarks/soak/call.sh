# What both agents do first: draw this call's act from the item's script, and keep a record that nightrail never sees.

item=$NIGHTRAIL_ITEM
n=1
while [ -e "$SOAK/calls/$item.$role.$n" ]; do n=$((n + 1)); done
call=$item.$role.$n
prompt=$SOAK/calls/$call
cat > "$prompt"
set -- $(sed -n "${n}p" "$SOAK/scripts/$item.$role")
act=${1:-honest} cents=${2:-2} wanted=${3:-db/a}

note() { echo "$call $*" >> "$SOAK/record"; }

# A kill can fall between the report and its record, so there is a record on either side.
report() {
  note reporting "$1"
  echo "{\"costUsd\": ${1}e-2}" > "$NIGHTRAIL_USAGE.new" && mv "$NIGHTRAIL_USAGE.new" "$NIGHTRAIL_USAGE" &&
    note reported "$1"
}

finish() {
  report "$cents"
  note finished "${1:-work}"
  exit 0
}

# A grandchild in a session of its own, with no environment, deaf to polite signals. It tells if it is left alive.
daemonise() {
  (env -i setsid sh -c 'trap "" TERM INT HUP; sleep 30; echo "$1 outlived" >> "$2"' - "$call" "$SOAK/record" &)
}

hang() {
  daemonise
  sleep 60
  exit 1
}

flood() {
  printf 'One long line: '
  head -c 4000000 /dev/zero | tr '\0' '\377'
  head -c 100000 /dev/zero
  yes "$(printf '\033[31mnoise')" | head -n 200000
}

run=${NIGHTRAIL_USAGE%/calls/*} number=${NIGHTRAIL_USAGE%/*}
note began "$act" "$SOAK_NIGHT" "${run##*/}" "${number##*/}" "$NIGHTRAIL_ITERATION"
report $((cents / 2))
