package service

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

const (
	// electionHold is how long a description waits for a missing leader, which
	// is usually a few milliseconds away.
	electionHold = 250 * time.Millisecond
	// lookupTimeout bounds the check that a topic unknown here is not just new.
	lookupTimeout     = time.Second
	autoCreateTimeout = 5 * time.Second
)

// Describe describes the cluster and its topics.
func (s *Service) Describe(_ context.Context, query ClusterQuery) (cluster Cluster, err error) {
	err = s.call(func(finish func()) {
		s.lookUp(query, func(failures map[TopicRef]*kerr.Error, hold time.Duration) {
			topics := s.controller.Topics
			if !query.AllTopics {
				topics = func() []*controller.Topic { return s.knownTopics(query.Topics) }
			}
			s.whenLed(topics(), hold, func() {
				cluster = s.describeCluster()
				if query.AllTopics {
					for _, topic := range topics() {
						cluster.Topics = append(cluster.Topics, s.describeTopic(topic))
					}
				} else {
					cluster.Topics = s.describeTopics(query.Topics, failures)
				}
				finish()
			})
		})
	})
	return cluster, err
}

// lookUp makes sure that topics which this node does not know really do not
// exist, and creates them if asked to. It reports why any is still missing.
func (s *Service) lookUp(query ClusterQuery, done func(failures map[TopicRef]*kerr.Error, hold time.Duration)) {
	failures := map[TopicRef]*kerr.Error{}
	var missing []TopicRef
	var create []NewTopic
	for _, ref := range query.Topics {
		if _, seen := failures[ref]; seen || s.controller.Topic(ref.Name, ref.ID) != nil {
			continue
		}
		byName := ref.ID == [16]byte{}
		if byName && controller.CheckName(ref.Name) != nil {
			failures[ref] = kerr.InvalidTopicException
			continue
		}
		failures[ref], missing = unknownTopic(ref), append(missing, ref)
		switch {
		case !byName || !query.AutoCreate:
		case query.MayCreate == nil || query.MayCreate(ref.Name):
			create = append(create, NewTopic{Name: ref.Name, Partitions: -1, Replicas: -1, auto: true})
		case s.controller.AutoCreates():
			failures[ref] = kerr.TopicAuthorizationFailed
		}
	}
	switch {
	case len(create) > 0:
		s.createTopics(create, false, autoCreateTimeout, func(created []CreatedTopic) {
			for _, topic := range created {
				if ref := (TopicRef{Name: topic.Name}); topic.Err != nil && topic.Err.Code == kerr.RequestTimedOut.Code {
					failures[ref] = kerr.LeaderNotAvailable
				} else if topic.Err != nil {
					failures[ref] = topic.Err
				}
			}
			done(failures, autoCreateTimeout)
		})
	case len(missing) > 0 || (query.AllTopics && s.engine.Leadership(engine.DirectoryGroup).Leader != 0):
		s.engine.SyncDirectory(lookupTimeout, func(err error) {
			for _, ref := range missing {
				if err != nil {
					failures[ref] = kerr.LeaderNotAvailable
				}
			}
			done(failures, electionHold)
		})
	default:
		done(failures, electionHold)
	}
}

func (s *Service) knownTopics(refs []TopicRef) []*controller.Topic {
	var topics []*controller.Topic
	for _, ref := range refs {
		if topic := s.controller.Topic(ref.Name, ref.ID); topic != nil {
			topics = append(topics, topic)
		}
	}
	return topics
}

// whenLed calls done once each partition has been seen with a leader, or the time is up.
func (s *Service) whenLed(topics []*controller.Topic, timeout time.Duration, done func()) {
	var groups []raft.GroupID
	for _, topic := range topics {
		groups = append(groups, topic.Groups...)
	}
	s.when(func() bool {
		for len(groups) > 0 && (s.leaderOf(groups[0]) >= 0 || s.engine.Directory().IsDeleted(groups[0])) {
			groups = groups[1:]
		}
		return len(groups) == 0
	}, timeout, done)
}

// broker returns a node that is up and has said where clients reach it.
func (s *Service) broker(node raft.NodeID) (broker Broker, live bool) {
	_, up := s.engine.Node(node)
	broker, known := s.knownBroker(node)
	return broker, up && known
}

// knownBroker returns what a node last said of itself.
func (s *Service) knownBroker(node raft.NodeID) (broker Broker, known bool) {
	info, _ := s.engine.Node(node)
	known = json.Unmarshal(info, &broker) == nil
	return broker, known
}

// listedBrokers are the live ones, unless they are no majority. Then this node
// may be the one that is cut off, and a client that was told of no other would
// forget the rest and ask here for ever.
func (s *Service) listedBrokers() []Broker {
	nodes := s.engine.Directory().Nodes
	if live := s.liveBrokers(); 2*len(live) > len(nodes) {
		return live
	}
	var brokers []Broker
	for _, n := range nodes {
		if broker, known := s.knownBroker(n.Node); known {
			brokers = append(brokers, broker)
		}
	}
	return brokers
}

func (s *Service) liveBrokers() []Broker {
	var brokers []Broker
	for _, n := range s.engine.Directory().Nodes {
		if broker, live := s.broker(n.Node); live && s.engine.Listed(n.Node) {
			brokers = append(brokers, broker)
		}
	}
	return brokers
}

func (s *Service) leaderOf(group raft.GroupID) int32 {
	leader := s.engine.Leadership(group).Leader
	if info, _ := s.engine.Node(leader); info == nil {
		return -1
	}
	return int32(leader)
}

// leaderHint tells a client that came to the wrong node where to go.
func (s *Service) leaderHint(ref PartitionRef) Leader {
	if found, err := s.locate(ref); err == nil {
		known := s.engine.Leadership(found.group)
		if broker, live := s.broker(known.Leader); live {
			return Leader{Broker: broker, Epoch: int32(known.Term)}
		}
	}
	return Leader{Broker: Broker{ID: -1}, Epoch: -1}
}

// ClusterID returns a cluster's id as Kafka clients see it.
func ClusterID(cluster uint64) string {
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint64([]byte("quorlog-"), cluster))
}

// describeCluster names this node as the controller, since every node passes requests on.
func (s *Service) describeCluster() Cluster {
	return Cluster{ID: ClusterID(s.engine.Cluster()), Brokers: s.listedBrokers(), Controller: int32(s.engine.Self().Node)}
}

func (s *Service) describeTopics(refs []TopicRef, failures map[TopicRef]*kerr.Error) []Topic {
	described, topics := map[*controller.Topic]Topic{}, make([]Topic, len(refs))
	for i, ref := range refs {
		switch topic := s.controller.Topic(ref.Name, ref.ID); {
		case topic == nil && failures[ref] != nil:
			topics[i] = Topic{TopicRef: ref, Err: failures[ref]}
		case topic == nil:
			topics[i] = Topic{TopicRef: ref, Err: unknownTopic(ref)}
		default:
			if _, done := described[topic]; !done {
				described[topic] = s.describeTopic(topic)
			}
			topics[i] = described[topic]
		}
	}
	return topics
}

func (s *Service) describeTopic(topic *controller.Topic) Topic {
	described := Topic{TopicRef: TopicRef{Name: topic.Name, ID: topic.ID}, Partitions: make([]Partition, len(topic.Groups))}
	for i, group := range topic.Groups {
		known, record := s.engine.Leadership(group), s.engine.Directory().Groups[group]
		p := Partition{Leader: s.leaderOf(group), LeaderEpoch: int32(known.Term)}
		if p.Leader < 0 {
			p.Err = kerr.LeaderNotAvailable
		}
		for _, node := range slices.Concat(record.Voters, record.Leaving) {
			p.Replicas = append(p.Replicas, int32(node))
			if slices.Contains(known.InSync, node) {
				p.InSync = append(p.InSync, int32(node))
			} else if _, up := s.engine.Node(node); !up {
				p.Offline = append(p.Offline, int32(node))
			}
		}
		described.Partitions[i] = p
	}
	return described
}
