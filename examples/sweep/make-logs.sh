#!/bin/sh
# Writes 300 compressed logs of visitors into a folder, for count.sh. Three are damaged, and one is very large.
set -eu
folder=${1:?give a folder}
mkdir -p "$folder"
for day in $(seq -w 300); do
  case $day in
    017 | 142 | 256) echo 'not gzip' ;;
    099) seq 1500000 | gzip -1 ;;
    *) seq "1$day" | gzip ;;
  esac >"$folder/day-$day.gz"
done
