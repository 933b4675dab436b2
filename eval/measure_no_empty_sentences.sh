#!/usr/bin/env bash
# Learns `person` from 100 Few-NERD sentences that all name one, plus EXTRA that name nobody. Then scores
# it on 300 ordinary dev sentences, and counts what it finds in those of them that name nobody.
# Usage: eval/measure_no_empty_sentences.sh DATA EXTRA [options of learn]
set -euo pipefail
data=$1 extra=$2 work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
sentences() { awk "BEGIN { RS = \"\"; ORS = \"\\n\\n\" } $1" "$2"; }
store=(--adapters "$work/store")

sentences "/\tperson-/ ? ++named <= 100 : ++empty <= $extra" "$data/train.txt" > "$work/train.txt"
sentences 'NR <= 300' "$data/dev.txt" > "$work/gold.txt"
sentences '!/\tperson-/ { gsub(/\t[^\n]*\n?/, " "); print }' "$work/gold.txt" | grep . > "$work/nobody.txt"

gencner learn people --train "$work/train.txt" --map 'person-*=person' --labels person "${store[@]}" "${@:3}"
gencner score "$work/gold.txt" --map 'person-*=person' "${store[@]}"
gencner extract "$work/nobody.txt" --input-format lines "${store[@]}" > "$work/found.jsonl"
echo "Entities in $(grep -vc '"entities": \[\]' "$work/found.jsonl") of $(wc -l < "$work/found.jsonl") sentences that name nobody"
