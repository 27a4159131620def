package raft

import (
	"fmt"
	"strings"

	"github.com/quorlog/quorlog/internal/wire"
)

// MessageType says what a Message asks or answers.
type MessageType uint8

// The types of message.
const (
	MsgPreVote MessageType = iota + 1
	MsgPreVoteReply
	MsgVote
	MsgVoteReply
	MsgAppend // with no entries, a heartbeat or a probe
	MsgAppendReply
	MsgCommit // tells of a commit between appends, and is not answered
	MsgResign
	MsgWake // ends quiet; its term is not read
)

var messageNames = [...]string{
	"", "pre-vote", "pre-vote-reply", "vote", "vote-reply", "append", "append-reply", "commit", "resign", "wake",
}

func (t MessageType) String() string { return messageNames[t] }

// Flags qualify a Message.
type Flags uint8

// The flags of a message.
const (
	// Refused marks a reply that says no.
	Refused Flags = 1 << iota
	// Quiet on a heartbeat offers to stop heartbeats, and on its reply accepts.
	Quiet
	// AfterResignation on a pre-vote says that this term's leader has resigned.
	AfterResignation
)

// A Message passes between two replicas of a group. It may be lost, delayed,
// repeated or overtaken.
type Message struct {
	Type     MessageType
	Flags    Flags
	From, To Member
	Term     Term
	// Seq numbers a leader's appends and a prospective's rounds, and a reply
	// echoes it. It tells a fresh reply from a stale one, and confirms reads.
	Seq uint64
	// At is the sender's log end in a vote request, the entry before Entries
	// in an append, and the committed entry in a commit. In a reply to an
	// append it is the last durable match or, if refused, the last possible one.
	At     Position
	Commit Index
	// Leader is the refuser's leader in a reply to a vote request, and the
	// preferred successor in a resignation.
	Leader  Member
	Entries Entries
}

func (m Message) has(flag Flags) bool { return m.Flags&flag != 0 }

func (m Message) String() string {
	var s strings.Builder
	fmt.Fprintf(&s, "%d->%d %v term=%d at=%v", m.From.Node, m.To.Node, m.Type, m.Term, m.At)
	if m.Commit > 0 {
		fmt.Fprintf(&s, " commit=%d", m.Commit)
	}
	if len(m.Entries) > 0 {
		fmt.Fprintf(&s, " entries=%v..%v", m.Entries.First().Position(), m.Entries.Last().Position())
	}
	if m.Leader.Node != 0 {
		fmt.Fprintf(&s, " leader=%d", m.Leader.Node)
	}
	for i, name := range []string{" refused", " quiet", " after-resignation"} {
		if m.has(1 << i) {
			s.WriteString(name)
		}
	}
	return s.String()
}

// AppendMessageHeader appends the encoding of m without the bytes of its
// entries. Those, and From and To, are left to the enclosing packet.
func AppendMessageHeader(b []byte, m Message) []byte {
	b = wire.AppendInt(wire.AppendInt(b, m.Type), m.Flags)
	b = wire.AppendInt(wire.AppendInt(b, m.Term), m.Seq)
	b = wire.AppendInt(AppendPosition(b, m.At), m.Commit)
	return wire.AppendInt(AppendMember(b, m.Leader), len(m.Entries))
}

// ReadMessage reads a message's header from r, and verifies its entries, which
// point into their input. Any fault in either fails r.
func ReadMessage(r, entries *wire.Reader) Message {
	m := Message{
		Type:   wire.Int[MessageType](r),
		Flags:  wire.Int[Flags](r),
		Term:   wire.Int[Term](r),
		Seq:    wire.Int[uint64](r),
		At:     ReadPosition(r),
		Commit: wire.Int[Index](r),
		Leader: ReadMember(r),
	}
	var err error
	m.Entries, err = Verify(entries.Take(wire.Int[uint64](r)))
	if err != nil || entries.Err() != nil || m.Type < MsgPreVote || m.Type > MsgWake || !m.entriesFit() {
		r.Fail()
	}
	return m
}

// entriesFit reports whether a leader of m's term could have sent its entries.
// Any others, once stored, would be a fault that no restart clears.
func (m Message) entriesFit() bool {
	previous := m.At
	for entry := range m.Entries.All() {
		if entry.Index() != previous.Index+1 || entry.Term() < previous.Term || entry.Term() > m.Term || !entry.readable() {
			return false
		}
		previous = entry.Position()
	}
	return true
}

func (e Entry) readable() bool {
	if e.Kind() != KindConfig {
		return e.Kind() == KindData || e.Kind() == KindNoop
	}
	payload := wire.NewReader(e.Payload())
	ReadConfig(payload)
	return payload.Err() == nil && len(payload.Rest()) == 0
}
