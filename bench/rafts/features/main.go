// Command features tells one of the library's stories, through its public API, and prints the steps as JSON.
// Its arguments are a directory, the story and the size.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"strconv"
	"time"

	"github.com/quorlog/quorlog/bench/cluster"
)

var stories = map[string]func(*stage, int){"groups": manyGroups, "commands": longLog, "state-bytes": largeState, "broker-partitions": startBroker}

func main() {
	cluster.Main("features", func(ctx context.Context) error {
		if len(os.Args) != 4 || stories[os.Args[2]] == nil {
			return errors.New("want a directory, a story and a size")
		}
		size, err := strconv.Atoi(os.Args[3])
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
		defer cancel()
		s := &stage{ctx: ctx, dir: os.Args[1]}
		s.CPU = func() (time.Duration, time.Duration, error) {
			own, err := cluster.OwnUsage()
			return own.CPU, 0, err
		}
		if stories[os.Args[2]](s, size); s.Err != nil {
			return s.Err
		}
		return json.NewEncoder(os.Stdout).Encode(s.Steps)
	})
}
