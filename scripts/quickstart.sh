#!/usr/bin/env bash
# Install, train on the synthetic demo corpus, and tag a sentence.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/setup.sh
.venv/bin/hf-slu train --output_dir runs/demo --overwrite_output_dir --num_train_epochs 20
.venv/bin/hf-slu tag runs/demo "Book a flight from Boston to St. Louis tomorrow."
