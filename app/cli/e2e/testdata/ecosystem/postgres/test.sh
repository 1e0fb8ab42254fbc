# Starts a scratch server on a Unix socket, as test suites do.
set -eu
data=$(mktemp -d)
trap 'pg_ctl stop -s -D "$data" -m immediate; rm -rf "$data"' EXIT
initdb --no-sync --auth trust -D "$data" >/dev/null
pg_ctl start -s -D "$data" -l "$data/log" -o "-k $data -c listen_addresses="
result=$(psql -XAtq -h "$data" -d postgres -f schema.sql -c 'SELECT twice(21)')
echo "result: $result"
[ "$result" = 42 ]
