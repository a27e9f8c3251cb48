#!/bin/sh
# Run or resume every config into the folder given (results by default), then print the tables.
# A config that fails, as one does whose data are missing, does not stop the others.
here=$(dirname "$0")
results=${1:-results}
status=0
for config in "$here"/../configs/*.toml; do
    rimjax run "$config" --output "$results/$(basename "$config" .toml)" || status=1
done
python "$here/tables.py" "$results" || status=1
exit $status
