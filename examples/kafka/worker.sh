#!/bin/sh
# One worker. Start as many as `readings` has partitions, and stop them with SIGTERM or Ctrl-C.
# The topics readings, scores and rejects must exist.
broker="kafka://${1:?usage: worker.sh HOST:PORT}"
exec streamnovelty run "$broker/readings" \
    --output "$broker/scores" \
    --rejects "$broker/rejects" \
    --config "$(dirname "$0")/monitor.toml"
