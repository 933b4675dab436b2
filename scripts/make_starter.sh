#!/usr/bin/env bash
# Learns the starter store from Few-NERD: person, location and organization, as three tasks in turn.
# The amounts suit two hours on two CPU cores; with more time, give every task the whole files and more epochs.
# Usage: scripts/make_starter.sh DATA STORE, where DATA holds train.txt and dev.txt.
set -euo pipefail
data=$1 store=$2 work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

first_sentences() { awk -v n="$1" 'BEGIN { RS = ""; ORS = "\n\n" } NR <= n' "$2"; }
learn() { gencner learn "$1" --map "$1-*=$1" --labels "$1" --budget 0.14 --adapters "$store" "${@:2}"; }

first_sentences 500 "$data/dev.txt" > "$work/dev.txt"
first_sentences 1600 "$data/train.txt" > "$work/train.txt"

learn person --train "$work/train.txt" --dev "$work/dev.txt" --generator-epochs 1
learn location --train "$data/train.txt" --dev "$work/dev.txt" --filter-epochs 1 --generator-epochs 0.15
learn organization --train "$data/train.txt" --dev "$data/dev.txt" --filter-epochs 2 --generator-epochs 0.35
gencner prune --adapters "$store"
