package transport

import (
	"errors"
	"fmt"
	"time"

	"github.com/quorlog/quorlog/internal/raft"
)

// A fault is a kind of failure that will not pass until someone acts.
type fault int

const (
	faultStranger fault = iota
	faultVersion
	faultNode
	faultTwin
	faultCluster
	faultTLS
	faultName
	faultOversize
	faultCrowd
	faultAccept
)

// A refusal is a fault, with what to do about it.
type refusal struct {
	fault fault
	text  string
}

func (r *refusal) Error() string { return r.text }

func refuse(f fault, format string, args ...any) error {
	return &refusal{fault: f, text: fmt.Sprintf(format, args...)}
}

// A warning is what the rate limit tells apart. Its peer is zero for callers
// that were not admitted, so strangers cannot grow the table.
type warning struct {
	peer  raft.NodeID
	fault fault
}

// warn logs a refusal, at most once in warningInterval. Other errors are the
// routine of nodes that come and go.
func (t *Transport) warn(id raft.NodeID, address string, err error) {
	var r *refusal
	if !errors.As(err, &r) {
		t.cfg.Logger.Debug("no connection with a peer", "peer", id, "address", address, "error", err)
		return
	}
	key, now := warning{id, r.fault}, time.Now()
	t.mu.Lock()
	due := now.Sub(t.warned[key]) >= warningInterval
	if due {
		t.warned[key] = now
	}
	t.mu.Unlock()
	if !due {
		return
	}
	var attrs []any
	if id != 0 {
		attrs = append(attrs, "peer", id)
	}
	if address != "" {
		attrs = append(attrs, "address", address)
	}
	t.cfg.Logger.Warn("peer connection failed", append(attrs, "reason", r.text)...)
}
