#!/bin/sh
# split.sh FILE WORK ROWS: cuts the rows below the header into chunks, and prints their names.
set -eu
mkdir -p "$2/chunks" "$2/loaded"
# Taking the file first lets the partner send the next one under the same name.
[ -e "$2/source.csv" ] || mv "$1" "$2/source.csv"
tail -n +2 "$2/source.csv" | split -a 4 -l "$3" - "$2/chunks/"
ls "$2/chunks"
