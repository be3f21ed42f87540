#!/bin/sh
# step.sh STEP COMMIT: stands in for real tools. A commit such as "abc-canary-rollback" fails at the steps that it names.
case "$2-" in *"-$1-"*) echo "$1 of $2 went wrong" >&2; exit 1 ;; esac
echo "$1 $2${TOKEN:+ with the token $TOKEN}"
