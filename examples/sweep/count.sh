#!/bin/sh
# Counts the different visitors in one log of make-logs.sh, and writes the number beside it.
set -eu
echo "reading $1"
gzip -t "$1"

# Day 42 hangs, as a read from a stuck network disk would, until it has been stopped for that.
case $1 in *day-042.gz) [ "${HOLDFAST_PREVIOUS_CAUSE:-}" = Stalled ] || sleep 3600 ;; esac

# Every visitor is kept in memory, so the large log needs more than the others.
visitors=$(gzip -dc "$1" | awk '!seen[$0]++ { n++ } END { print n }')
sleep 0.5 # So that a fast machine does not finish before the churn begins.

# Renamed into place, so that a task killed while writing leaves no half result.
echo "$visitors" >"$1.tmp"
mv "$1.tmp" "${1%.gz}.count"
