package controller

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/kafkaerr"
)

// Settings are a topic's configs, parsed and with their defaults.
type Settings struct {
	// MaxBatchBytes is max.message.bytes.
	MaxBatchBytes int
	// MinInSync is min.insync.replicas. A write needs a majority whatever it says.
	MinInSync int
}

const (
	defaultMaxBatchBytes = 1<<20 + 12
	// MaxBatchBytes bounds max.message.bytes.
	MaxBatchBytes = 32 << 20
)

// parseSettings refuses any config that would not be honoured.
func parseSettings(configs map[string]string) (Settings, *kerr.Error) {
	s := Settings{MaxBatchBytes: defaultMaxBatchBytes, MinInSync: 1}
	for _, name := range slices.Sorted(maps.Keys(configs)) {
		var err *kerr.Error
		switch value := configs[name]; name {
		case "max.message.bytes":
			s.MaxBatchBytes, err = parseCount(name, value, 0, MaxBatchBytes)
		case "min.insync.replicas":
			s.MinInSync, err = parseCount(name, value, 1, math.MaxInt16)
		case "flush.messages", "flush.ms": // every write is synced, which meets any value
			_, err = parseCount(name, value, 0, math.MaxInt)
		default:
			err = kafkaerr.New(kerr.InvalidConfig, "topic config %.100q is not supported", name)
		}
		if err != nil {
			return s, err
		}
	}
	return s, nil
}

func parseCount(name, value string, least, most int) (int, *kerr.Error) {
	count, err := strconv.Atoi(strings.TrimSpace(value))
	if err != nil || count < least || count > most {
		return 0, kafkaerr.New(kerr.InvalidConfig, "%s must be a whole number from %d to %d, not %.100q", name, least, most, value)
	}
	return count, nil
}
