#!/bin/sh
# insert.sh WORK CHUNK: stands in for a database that takes rows of an id and an amount.
if grep -v '^[0-9][0-9]*,[0-9][0-9]*$' "$1/chunks/$2" >&2; then exit 1; fi
cp "$1/chunks/$2" "$1/loaded/$2"
