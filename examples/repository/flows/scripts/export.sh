#!/bin/sh
# Stands in for a query, and prints the orders of $REGION.
for cents in 1200 3000; do echo "$REGION,$cents"; done
