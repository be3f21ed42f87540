#!/bin/sh
# total.sh FILE: prints the region and the sum of its orders, as JSON.
awk -F, '{ region = $1; cents += $2 } END { printf "{\"region\": \"%s\", \"cents\": %d}\n", region, cents }' "$1"
