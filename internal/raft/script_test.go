package raft

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
)

// Each file in testdata tells one behaviour as one or more stories, in the
// language that testdata/README.md describes.

func TestScripts(t *testing.T) {
	files, err := os.ReadDir("testdata")
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		if name, isScript := strings.CutSuffix(file.Name(), ".txt"); isScript {
			t.Run(name, func(t *testing.T) { runScript(t, name) })
		}
	}
}

func TestFoundingDeposedLeaderRecordsNothingFromTheFuture(t *testing.T) {
	runScript(t, "founding/refusal_from_the_future")
}

func TestFoundingFollowersCommitAheadOfTheLeadersDisk(t *testing.T) {
	runScript(t, "founding/commit_ahead_of_the_leaders_disk")
}

func TestFoundingLeaderFollowsItsTruncatedEnd(t *testing.T) {
	runScript(t, "founding/lead_after_truncation")
}

func TestFoundingReturningNodeLeavesTheLeaderAlone(t *testing.T) {
	runScript(t, "founding/returning_node")
}

func TestFoundingPreVoteIsJudgedByTermLogAndContact(t *testing.T) {
	runScript(t, "founding/pre_vote_rules")
}

func TestFoundingHearsayKeepsNoDeadLeaderAlive(t *testing.T) {
	runScript(t, "founding/pre_vote_ping_pong")
}

func TestFoundingSnapshotDiscardsTheDeadLog(t *testing.T) {
	runScript(t, "founding/snapshot_above_a_dead_log")
}

// storySeeds is how many draws of the election jitter each story must survive.
const storySeeds = 5

func runScript(t *testing.T, name string) {
	datadriven.RunTest(t, filepath.Join("testdata", name+".txt"), func(t *testing.T, d *datadriven.TestData) string {
		s := settings{voters: 3, batchBytes: 1 << 20, windowBytes: 1 << 20, linkBytes: 1 << 30}
		s.eagerCommit, s.retainLog = !d.HasArg("lazy-commit"), d.HasArg("retain-log")
		for key, value := range map[string]*int{
			"voters": &s.voters, "spares": &s.spares, "batch": &s.batchBytes, "window": &s.windowBytes, "link": &s.linkBytes,
		} {
			d.MaybeScanArgs(t, key, value)
		}
		variants := []string{""}
		if arg, given := d.Arg("each"); given {
			variants = arg.Vals
		}
		for _, variant := range variants {
			for seed := range uint64(storySeeds) {
				s := story{cluster: newCluster(t, seed, s), named: map[string]*read{}}
				for i, line := range strings.Split(strings.ReplaceAll(d.Input, "$", variant), "\n") {
					s.where = fmt.Sprintf("%s +%d (seed %d) %q", d.Pos, i+1, seed, line)
					s.tell(line)
				}
			}
		}
		return "ok"
	})
}

// A story is a cluster that a script drives.
type story struct {
	*cluster
	named  map[string]*read
	copied []packet
}

var errorNames = map[string]error{
	"": nil, "not-leader": ErrNotLeader, "transferring": ErrTransferring, "no-successor": ErrNoSuccessor,
	"change-pending": ErrChangePending, "not-caught-up": ErrNotCaughtUp, "bad-config": ErrBadConfig,
}

// tell runs one line, then everything that is not held back.
func (s *story) tell(line string) {
	line, _, _ = strings.Cut(line, "#")
	line, refusal, _ := strings.Cut(line, "=>")
	words := strings.Fields(line)
	if len(words) == 0 {
		return
	}
	verb, args := words[0], words[1:]
	var err error
	if !s.onNetwork(verb, args) && !s.onClock(verb, args) && !s.onExpectation(verb, args) {
		for _, n := range s.nodeList(args[0]) {
			if !s.onMachine(n, verb, args[1:]) {
				err = s.onReplica(n, verb, args[1:])
			}
		}
	}
	if want, known := errorNames[strings.TrimSpace(refusal)]; !known || err != want { //nolint:errorlint // the core wraps no error
		s.failf("the error is %v", err)
	}
	s.settle()
}

func (s *story) onNetwork(verb string, args []string) bool {
	switch verb {
	case "cut", "hold":
		for _, r := range s.routes(args) {
			s.rules = append(s.rules, rule{route: r, hold: verb == "hold"})
		}
	case "heal":
		s.rules = slices.DeleteFunc(s.rules, func(r rule) bool { return len(args) == 0 || slices.Contains(s.routes(args), r.route) })
	case "deliver":
		for _, p := range s.held(args) {
			s.deliver(p)
		}
	case "drop":
		for _, p := range s.held(args) {
			s.lose(p)
		}
	case "duplicate":
		held := s.held(args)
		s.packets, s.copied = append(s.packets, held...), append(s.copied, held...)
	case "replay":
		for _, p := range s.copied {
			s.deliver(p)
		}
	case "recount":
		s.sent = nil
	default:
		return false
	}
	return true
}

func (s *story) held(args []string) []packet {
	packets := s.take(s.selector(args))
	if len(packets) == 0 {
		s.failf("no such message is held")
	}
	return packets
}

func (s *story) onClock(verb string, args []string) bool {
	switch verb {
	case "tick":
		s.advance(s.duration(args[0]))
	case "skip":
		s.now += s.duration(args[0])
	case "elect":
		s.now += DefaultTiming.Election
		s.tell("campaign " + args[0])
		s.tell("expect " + args[0] + " role=leader")
	case "repeat":
		for range s.number(args[0]) {
			for line := range strings.SplitSeq(strings.Join(args[1:], " "), ";") {
				s.tell(line)
			}
		}
	default:
		return false
	}
	return true
}

func (s *story) onMachine(n *node, verb string, args []string) bool {
	switch verb {
	case "pause", "resume":
		n.paused = verb == "pause"
	case "stall":
		n.stalled = true
	case "stall-reads":
		n.readsStalled = true
	case "unstall":
		n.stalled, n.readsStalled = false, false
	case "slow":
		n.syncTime = s.duration(args[0])
	case "sync":
		for range s.number(append(args, "1")[0]) {
			if len(n.queue) == 0 {
				s.failf("no write is queued")
			}
			n.sync()
			n.flush()
		}
	case "crash":
		n.crash()
	case "kill":
		n.crash()
		for _, peer := range s.running() {
			peer.losePeer(n.self.Node)
		}
	case "restart":
		n.stalled = false
		n.start()
	case "wipe", "forget":
		if verb == "wipe" {
			n.self.Disk++
		}
		n.stored = Stored{}
		n.start()
	case "retire":
		n.retire()
	case "lose":
		n.losePeer(NodeID(s.number(args[0])))
	default:
		return false
	}
	return true
}

func (s *story) onReplica(n *node, verb string, args []string) (err error) {
	switch verb {
	case "campaign":
		n.do((*Raft).Campaign)
	case "wake":
		n.do((*Raft).Wake)
	case "stop":
		n.do((*Raft).Stop)
		n.crash()
	case "propose":
		for _, payload := range expand(args) {
			n.do(func(r *Raft) { _, err = r.Propose([]byte(payload)) })
		}
	case "read":
		if err = n.beginRead(); err == nil {
			s.named[args[0]] = s.reads[len(s.reads)-1]
		}
	case "transfer":
		to := append(s.members(strings.Join(args, "")), Member{})[0]
		n.do(func(r *Raft) { err = r.Transfer(to) })
	case "reconfigure":
		target := Config{Voters: s.members(option(args, "voters")), Learners: s.members(option(args, "learners"))}
		n.do(func(r *Raft) { err = r.Reconfigure(target) })
	case "compact":
		switch limit := option(args, "trim"); limit {
		case "":
			n.compact(n.raft.Log().Last)
		case "needed":
			n.compact(n.raft.Needed())
		default:
			n.compact(Index(s.number(limit)))
		}
	case "evict":
		n.do(func(r *Raft) { r.Evict(r.Log().Last) })
	default:
		s.failf("unknown command")
	}
	return err
}

// expand turns "x*3" into "x", "x", "x".
func expand(words []string) (expanded []string) {
	for _, word := range words {
		word, times, _ := strings.Cut(word, "*")
		count, _ := strconv.Atoi(times)
		expanded = append(expanded, slices.Repeat([]string{word}, max(count, 1))...)
	}
	return expanded
}

func option(args []string, key string) string {
	for _, arg := range args {
		if value, found := strings.CutPrefix(arg, key+"="); found {
			return value
		}
	}
	return ""
}

func (s *story) number(word string) int {
	n, err := strconv.Atoi(word)
	if err != nil {
		s.failf("%v", err)
	}
	return n
}

func (s *story) duration(word string) time.Duration {
	d, err := time.ParseDuration(word)
	if err != nil {
		s.failf("%v", err)
	}
	return d
}

func (s *story) nodeList(list string) (nodes []*node) {
	for word := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		nodes = append(nodes, s.node(NodeID(s.number(word))))
	}
	return nodes
}

func (s *story) members(list string) (members []Member) {
	for _, n := range s.nodeList(list) {
		members = append(members, n.self)
	}
	return members
}

// routes reads "1>2", "1-2" (both ways) or "1" (to and from anyone), and then
// perhaps a kind of message. Each end is a list of nodes, or "*".
func (s *story) routes(args []string) (routes []route) {
	kind := strings.Join(args[1:], " ")
	if !slices.Contains(append(messageNames[:], "entries", "snapshot"), kind) {
		s.failf("unknown kind of message")
	}
	left, right, oneWay := strings.Cut(args[0], ">")
	if !oneWay {
		left, right, _ = strings.Cut(args[0], "-")
	}
	ends := func(list string) []Member {
		if list == "*" || list == "" {
			return []Member{{}}
		}
		return s.members(list)
	}
	for _, from := range ends(left) {
		for _, to := range ends(right) {
			if routes = append(routes, route{from.Node, to.Node, kind}); !oneWay {
				routes = append(routes, route{to.Node, from.Node, kind})
			}
		}
	}
	return routes
}

func (s *story) selector(args []string) func(packet) bool {
	routes := s.routes(args)
	return func(p packet) bool { return slices.ContainsFunc(routes, func(r route) bool { return r.matches(p) }) }
}
