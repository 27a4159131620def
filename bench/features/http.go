package features

import (
	"bytes"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/bench/cluster"
)

// HTTP has the story that a browser and Prometheus tell. Kafka has no such port.
var HTTP = []Story{{"partitions", nil, []int{3, 10_000}, pages}}

// consoleMemory is how long a node remembers what it has gathered for a page.
const consoleMemory = time.Second

// pages has n partitions, in topics of ten, with a group for each topic.
func pages(s *Stage, n int) {
	topics, groups := s.names("topic", max(1, n/10)), s.names("group", max(1, n/10))
	s.Do("create topics", func() error { return s.createTopics(min(n, 10), topics...) })
	s.Do("create groups", func() error { return s.createGroups(groups, topics...) })
	s.write(topics[0], 10*n, func(int, *kgo.Record) {})
	s.rest()
	for _, page := range []struct{ name, path, holds string }{
		{"healthz", "/healthz", ""},
		{"readyz", "/readyz", ""},
		{"metrics", "/metrics", fmt.Sprintf("\nquorlog_topics{node=\"1\"} %d\n", len(topics))},
		{"overview", "/api/overview", fmt.Sprintf(`"partitions":%d,`, n)},
		{"topics", "/api/topics", fmt.Sprintf(`"total":%d,`, len(topics))},
		{"topic", "/api/topic?topic=" + topics[0], fmt.Sprintf(`"end":"%d"`, 10*n)},
		{"records", "/api/records?offset=20&topic=" + topics[0], `"offset":"29"`},
		{"groups", "/api/groups", fmt.Sprintf(`"total":%d,`, len(groups))},
		{"group", "/api/group?group=" + groups[0], fmt.Sprintf(`"lag":%d`, 10*n)},
		{"timeline", "/api/timeline", `"verdict":"intact"`},
	} {
		timed := s.Repeat
		if page.holds != "" {
			timed = s.Once
			s.Do("let the node forget", func() error { return cluster.Sleep(s.ctx, consoleMemory) })
		}
		timed(page.name, func() error {
			body, err := s.Get(s.ctx, page.path)
			if err == nil && !bytes.Contains(body, []byte(page.holds)) {
				return fmt.Errorf("%q is not in %.300s", page.holds, body)
			}
			return err
		})
	}
	s.Do("delete groups", func() error { return s.deleteGroups(groups...) })
	s.Do("delete topics", func() error { return s.deleteTopics(topics...) })
}
