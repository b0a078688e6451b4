# Usage: bash relay.bash PORT SERVER [ARGUMENT...]
#
# Runs SERVER, and carries requests from stdin to its port. It ends when either of the two ends.
#
#   in:  a line for probe.bash            out: the probe's verdict
#   in:  a line with a size, those bytes  out: the answer in base64, or "-" if nothing listens; then "."
#
# Base64 has neither mark, so no answer can pass for a status.

port=$1
shift
request=$TMPDIR/request

relay() {
    while "$BASH" -p "${0%/*}/probe.bash" && read -r size; do
        head -c "$size" >"$request" || return
        if { exec 3<>"/dev/tcp/127.0.0.1/$port"; } 2>/dev/null; then
            # In the background, since a server may answer before it has read everything.
            cat "$request" >&3 2>/dev/null &
            base64 <&3 2>/dev/null
            exec 3>&-
        else
            echo -
        fi
        echo .
    done
}

"$@" </dev/null >&2 &
relay <&0 &
wait -n
