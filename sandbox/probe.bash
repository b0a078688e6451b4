# Usage: bash probe.bash PROGRAM [ARGUMENT...]
#
# Waits for one line of HOST:PORT addresses, shows that there is no way out, and becomes PROGRAM.
# The verdict is the first line of stdout. PROGRAM has not started by then, so it cannot forge one.
# Only builtins are used: this runs before every call.

fail() {
    echo "open: $1"
    exit 1
}

read -r -a addresses || exit 1

# Routes come first, so that no packet is sent where one could get out.
[[ -r /proc/net/route ]] || fail "its routes cannot be read"
while read -r interface _; do
    [[ $interface == Iface || $interface == lo ]] || fail "it has a route through $interface"
done </proc/net/route

for table in /proc/net/if_inet6 /proc/net/ipv6_route; do
    [[ -e $table ]] || continue
    while read -r -a fields; do
        [[ ${fields[-1]} == lo ]] || fail "it has IPv6 on ${fields[-1]}"
    done <"$table"
done

# This lists the IPv4 addresses and routes of every table, not only of the main one.
if [[ -e /proc/net/fib_trie ]]; then
    while read -r mark address _; do
        [[ $mark != "|--" || $address == 127.* ]] || fail "it has an address or route for $address"
    done </proc/net/fib_trie
fi

for address in "${addresses[@]}"; do
    if { : <>"/dev/tcp/${address%:*}/${address##*:}"; } 2>/dev/null; then
        fail "it reached $address"
    fi
done

echo isolated
exec "$@"
