#!/usr/bin/env bash
# Learns the starter store from Few-NERD: person, location and organization, as three tasks in turn.
# The amounts suit two or three hours on two CPU cores; with more time, give every task the whole files and more epochs.
# Usage: eval/make_starter.sh DATA STORE, where DATA holds train.txt and dev.txt.
set -euo pipefail
data=$1 store=$2 few=$(mktemp)
trap 'rm "$few"' EXIT

learn() {
    gencner learn "$1" --map "$1-*=$1" --labels "$1" --dev "$data/dev.txt" --budget 0.2 --adapters "$store" "${@:2}"
}

awk 'BEGIN { RS = ""; ORS = "\n\n" } NR <= 1600' "$data/train.txt" > "$few"
learn person --train "$few" --generator-epochs 1
learn location --train "$data/train.txt" --filter-epochs 1 --generator-epochs 0.35
learn organization --train "$data/train.txt" --filter-epochs 2 --generator-epochs 0.35
gencner prune --adapters "$store"
