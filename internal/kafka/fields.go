package kafka

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/service"
)

// maxMessageBytes keeps an error that quotes a client's text within a Kafka string.
const maxMessageBytes = 1 << 10

func errorMessage(err *kerr.Error) *string {
	if err == nil {
		return nil
	}
	message := err.Description
	return new(strings.ToValidUTF8(message[:min(len(message), maxMessageBytes)], "?"))
}

// nullable returns null for the empty string.
func nullable(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

func orEmpty(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}

func partitionByName(topic string, partition int32) service.PartitionRef {
	return service.PartitionRef{Topic: service.TopicRef{Name: topic}, Partition: partition}
}

// distinct returns the first item with each key, and how often each key occurs.
func distinct[T any, K comparable](items []T, key func(T) K) ([]T, map[K]int) {
	var firsts []T
	counts := make(map[K]int)
	for _, item := range items {
		k := key(item)
		if counts[k]++; counts[k] == 1 {
			firsts = append(firsts, item)
		}
	}
	return firsts, counts
}

func itself[K any](key K) K { return key }
