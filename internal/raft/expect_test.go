package raft

import (
	"fmt"
	"slices"
	"strings"
)

func (s *story) onExpectation(verb string, args []string) bool {
	var unmet string
	switch verb {
	case "expect":
		unmet = s.unmet(args)
	case "within":
		s.await(s.duration(args[0]), func() bool {
			unmet = s.unmet(args[1:])
			return unmet == ""
		})
	default:
		return false
	}
	if unmet != "" {
		s.failf("%s", unmet)
	}
	return true
}

// unmet says how an expectation fails, or returns "".
func (s *story) unmet(args []string) string {
	last := len(args) - 1
	switch args[0] {
	case "converged":
		return differs("converged", fmt.Sprint(s.converged()), "true")
	case "committed":
		return differs("committed", payloads(s.committed), list(expand(args[1:])))
	case "read":
		return differs("the read", s.named[args[1]].state, args[2])
	case "sent":
		matches, count := s.selector(args[1:last]), 0
		for _, p := range s.sent {
			if matches(p) {
				count++
			}
		}
		return differs("the count", fmt.Sprint(count), args[last])
	case "answer":
		answer := "none"
		for _, p := range s.sent {
			if s.selector(args[1:last])(p) {
				answer = map[bool]string{false: "granted", true: "refused"}[p.has(Refused)]
			}
		}
		return differs("the answer", answer, args[last])
	}
	for _, n := range s.nodeList(args[0]) {
		for _, arg := range args[1:] {
			key, want, _ := strings.Cut(arg, "=")
			if unmet := differs(fmt.Sprint(key, " of ", n.self.Node), s.fact(n, key), list(expand(strings.Split(want, ",")))); unmet != "" {
				return unmet
			}
		}
	}
	return ""
}

func differs(what, got, want string) string {
	if got == want {
		return ""
	}
	return fmt.Sprintf("%s is %s, want %s", what, got, want)
}

func (s *story) fact(n *node, key string) string {
	r := n.raft
	if r == nil {
		return "down"
	}
	var log []Entry
	for index := r.Log().Base.Index + 1; index <= r.Log().Last; index++ {
		log = append(log, n.entry(index))
	}
	var inSync []Member
	facts := map[string]any{}
	for _, m := range r.AppendMembers(nil) {
		if facts[fmt.Sprint("match", m.Node)] = m.Match; m.InSync {
			inSync = append(inSync, m.Member)
		}
	}
	for id, p := range n.peers {
		facts[fmt.Sprint("in-flight", id)] = p.inFlight
	}
	config := r.Config()
	value, known := map[string]any{
		"role": r.Role(), "term": r.Term(), "leader": r.Leader().Node, "vote": r.vote.Node, "quiet": r.IsQuiet(),
		"commit": r.Commit(), "term-start": r.TermStart(), "durable": r.Durable(), "writes": len(n.queue), "floor": n.stored.Hard.Floor,
		"base": r.Log().Base.Position, "end": r.Log().End(), "log": payloads(log), "snapshot": n.snapshot.Position,
		"voters": nodeIDs(config.Voters), "outgoing": nodeIDs(config.Outgoing), "learners": nodeIDs(config.Learners),
		"in-sync": nodeIDs(inSync), "copies": n.copiesBegun, "installs": n.installs,
	}[key]
	if !known {
		value = facts[key]
	}
	return fmt.Sprint(value)
}

func payloads(entries []Entry) string {
	var words []string
	for _, entry := range entries {
		if entry.Kind() == KindData {
			words = append(words, string(entry.Payload()))
		}
	}
	return list(words)
}

func nodeIDs(members []Member) string {
	var words []string
	for _, m := range members {
		words = append(words, fmt.Sprint(m.Node))
	}
	slices.Sort(words)
	return list(words)
}

func list(words []string) string {
	if len(words) == 0 {
		return "none"
	}
	return strings.Join(words, ",")
}
