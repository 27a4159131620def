package features

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/bench/cluster"
)

// Commands has the stories that are told at a shell: with the quorlog command, or with Kafka's own tools.
var Commands = []Story{
	{"text-bytes", []int{1, 100_000_000}, nil, text},
	{"cli-topics", []int{1}, []int{5000}, administer},
}

// AccessCommands is as Commands, for a cluster with logins and ACLs.
var AccessCommands = []Story{{"cli-acls", []int{1}, []int{10_000}, administerAccess}}

const tools = "org.apache.kafka.tools."

var threeReplicas = regexp.MustCompile(`\s[123],[123],[123]\s`)

// text takes lines of about n bytes in all through a topic, and through all that reads a whole cluster.
func text(s *Stage, n int) {
	var lines []byte
	s.Do("read text", func() (err error) {
		lines, err = s.sourceText(n)
		return err
	})
	count := bytes.Count(lines, []byte("\n"))
	same := func(output string) error { return Expect(output == string(lines), true) }
	s.withTopic(func(topic string) {
		var asJSON []byte
		s.run(
			command{"produce", "produce " + topic, tools + "ConsoleProducer --topic " + topic, lines, nil},
			command{"consume", "consume " + topic, fmt.Sprintf("%sconsumer.ConsoleConsumer --topic %s --partition 0 --offset earliest --max-messages %d", tools, topic, count), nil, same},
		)
		if s.isKafka() {
			return
		}
		backup := filepath.Join(s.Workspace.Dir, s.prefix+"backup")
		defer os.Remove(backup)
		s.run(
			command{name: "consume-in-group", quorlog: "consume " + topic + " --group " + topic, check: same},
			command{name: "consume-json", quorlog: "consume --json " + topic, check: func(output string) error {
				asJSON = []byte(output)
				return Expect(bytes.Count(asJSON, []byte("\n")), count)
			}},
			command{name: "check-deep", quorlog: "check --deep", check: mentions("intact", 1)},
			command{name: "backup", quorlog: "backup create " + filepath.Base(backup)},
			command{name: "backup-verify", quorlog: "backup verify " + filepath.Base(backup), check: mentions("verified 1 topic", 1)},
		)
		s.restore(filepath.Base(backup), func(restored *cluster.Cluster) {
			there := " --brokers " + restored.Brokers[0]
			s.Do("read it back", func() error { return s.expectOutput("consume "+topic+there, same) })
			s.run(command{name: "produce-json", quorlog: "produce copy --format json" + there, input: asJSON})
			s.Do("read the copy", func() error { return s.expectOutput("consume copy"+there, same) })
		})
		s.Do("delete the group", func() error { return s.deleteGroups(topic) })
	})
}

// restore fills a new cluster from a backup, lets use have it, and inspects one of its nodes.
func (s *Stage) restore(backup string, use func(*cluster.Cluster)) {
	var restored *cluster.Cluster
	s.Do("start a new cluster", func() (err error) {
		restored, err = s.Workspace.StartQuorlog(s.ctx, cluster.QuorlogOptions{Binary: s.Binary})
		return err
	})
	if restored == nil {
		return
	}
	first := s.Cluster
	s.Cluster = restored
	s.run(command{name: "restore", quorlog: "backup restore " + backup})
	use(restored)
	s.Cluster = first
	restored.Kill(0)
	dir, _ := filepath.Rel(s.Workspace.Dir, restored.DataDir(0)) // The one is in the other.
	s.run(command{name: "inspect", quorlog: "inspect --json " + dir, check: mentions(`"verdict":"sound"`, 1)})
	s.Err = errors.Join(s.Err, restored.Close())
}

// sourceText returns whole lines of Go's own source, until there are n bytes.
func (s *Stage) sourceText(n int) (text []byte, err error) {
	root, err := cluster.Output(exec.CommandContext(s.ctx, "go", "env", "GOROOT"))
	source := os.DirFS(filepath.Join(strings.TrimSpace(root), "src"))
	for err == nil && len(text) < n {
		err = fs.WalkDir(source, ".", func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case len(text) >= n:
				return fs.SkipAll
			case entry.Name() == "testdata":
				return fs.SkipDir
			case entry.IsDir() || !strings.HasSuffix(path, ".go"):
				return nil
			}
			file, err := fs.ReadFile(source, path)
			for line := range bytes.Lines(file) {
				if len(text) < n && len(line) < 10_000 {
					text = append(append(text, bytes.TrimRight(line, "\r\n")...), '\n')
				}
			}
			return err
		})
	}
	return text, err
}

// administer has n topics of two partitions, and n groups.
func administer(s *Stage, n int) {
	topics, groups := s.names("topic", n), s.names("group", n)
	s.Do("create topics", func() error { return s.createTopics(2, topics...) })
	s.Do("create groups", func() error { return s.createGroups(groups, topics...) })
	s.write(topics[0], 7, func(int, *kgo.Record) {})
	s.rest()
	const topicTool, groupTool = tools + "TopicCommand ", tools + "consumer.group.ConsumerGroupCommand "
	another := s.prefix + "another"
	s.run(
		command{"topic-create", "topic create " + another, topicTool + "--create --topic " + another, nil, nil},
		command{"topic-list", "topic list", topicTool + "--list", nil, mentions(s.prefix, n+1)},
		command{"topic-describe", "topic describe " + another, topicTool + "--describe --topic " + another, nil, func(output string) error { return Expect(threeReplicas.MatchString(output), true) }},
		command{"topic-alter", "topic alter --partitions 2 " + another, topicTool + "--alter --partitions 2 --topic " + another, nil, func(string) error { return s.awaitPartitions(2*n + 2) }},
		command{"topic-delete", "topic delete " + another, topicTool + "--delete --topic " + another, nil, func(string) error { return s.awaitPartitions(2 * n) }},
		command{"group-list", "group list", groupTool + "--list", nil, mentions(s.prefix, n)},
		command{"group-describe", "group describe " + groups[0], groupTool + "--describe --group " + groups[0], nil, mentions(" 7 ", 1)},
		command{"group-reset", "group reset --to end " + groups[0], groupTool + "--reset-offsets --to-latest --all-topics --execute --group " + groups[0], nil, func(string) error {
			offsets, err := s.admin.FetchOffsets(s.ctx, groups[0])
			return Expect(offsets[topics[0]][0].At, 7, err)
		}},
		command{"node-list", "node list", tools + "BrokerApiVersionsCommand", nil, mentions("127.0.0.1", cluster.Size)},
		command{name: "check", quorlog: "check", check: mentions("intact", 1)},
		command{name: "check-deep", quorlog: "check --deep", check: mentions("intact", 1)},
		command{name: "explain", quorlog: "explain --json", check: func(output string) error { return Expect(json.Valid([]byte(output)), true) }},
	)
	if !s.isKafka() {
		backup := s.prefix + "backup"
		defer os.Remove(filepath.Join(s.Workspace.Dir, backup))
		s.run(command{name: "backup", quorlog: "backup create " + backup})
		s.restore(backup, func(*cluster.Cluster) {
			s.Do("list what is restored", func() error { return s.expectOutput("group list", mentions(s.prefix, n)) })
		})
	}
	s.Do("delete groups", func() error { return s.deleteGroups(groups...) })
	s.Do("delete topics", func() error { return s.deleteTopics(topics...) })
}

// administerAccess has n users and n ACLs, and makes a certificate for every hundredth user.
func administerAccess(s *Stage, n int) {
	users, another := s.names("user", n), s.prefix+"another"
	s.Do("create users", func() error { return errors.Join(s.createUsers(users), s.awaitUsers(n)) })
	s.Do("create ACLs", func() error { return errors.Join(s.allow(another, s.names("secret", n)), s.awaitACLs(another, n)) })
	const configTool, aclTool = tools + "ConfigCommand --entity-type users ", tools + "AclCommand "
	certified := users[:max(1, n/100)]
	s.run(
		command{"user-create", "user create " + another, configTool + "--alter --add-config SCRAM-SHA-256=[password=secret] --entity-name " + another, []byte("secret\n"),
			func(string) error { return s.awaitUsers(n + 1) }},
		command{"user-list", "user list", configTool + "--describe", nil, mentions(s.prefix, n+1)},
		command{"acl-allow", "acl allow --consume orders " + another, aclTool + "--add --operation Read --topic orders --allow-principal User:" + another, nil,
			func(string) error { return s.awaitACLs(another, n+1) }},
		command{"acl-list", "acl list", aclTool + "--list", nil, mentions(another, n+1)},
		command{name: "certs", quorlog: "certs --certs " + s.prefix + "certs --client " + strings.Join(certified, " --client "), check: mentions(s.prefix+"user", len(certified))},
	)
	s.Do("delete ACLs", func() error { return s.revoke(another, n+1) })
	s.Do("delete users", func() error { return s.deleteUsers(append(users, another)) })
	if !s.isKafka() {
		s.Do("delete the other verifier", func() error { return s.expectOutput("user delete "+another, mentions(another, 1)) })
	}
}
