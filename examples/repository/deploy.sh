#!/bin/sh
# Checks, tests and deploys the flows. BATON_SERVER and BATON_KEY say where to.
set -eu
cd "$(dirname "$0")"
baton check flows
baton test flows
baton apply flows --prune reports --yes
