package transport

import (
	"cmp"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"time"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/secure"
	"github.com/quorlog/quorlog/internal/wire"
)

const (
	// A Kafka port reads the magic as an absurd length and an HTTP port as a
	// bad request line, so a wrong address fails at once.
	magic             = "QUORLOG\n"
	formatVersion     = 1
	maxAdvertiseBytes = 512
)

// A hello opens a connection. The dialler sends one; the other end answers
// with its own even when it refuses, so that both can say what is wrong.
//
//	| magic 8 | version u16 | from u32 | to u32 | cluster u64 | run u64 | taken u8 | length u16 | advertise |
type hello struct {
	from, to  raft.NodeID
	cluster   uint64
	run       uint64 // tells the process from any other with its id
	taken     bool   // in an answer: such another is connected
	advertise string // where to call back, if the dialler wants that
}

func (t *Transport) hello(to raft.NodeID) hello {
	return hello{from: t.cfg.Self, to: to, cluster: t.cluster.Load(), run: t.run}
}

func (h hello) encode() []byte {
	b := binary.BigEndian.AppendUint16([]byte(magic), formatVersion)
	b = binary.BigEndian.AppendUint32(b, uint32(h.from))
	b = binary.BigEndian.AppendUint32(b, uint32(h.to))
	b = binary.BigEndian.AppendUint64(b, h.cluster)
	b = wire.AppendBool(binary.BigEndian.AppendUint64(b, h.run), h.taken)
	b = binary.BigEndian.AppendUint16(b, uint16(len(h.advertise)))
	return append(b, h.advertise...)
}

func strangerError() error {
	return refuse(faultStranger, "the other end is not a Quorlog peer: the list of peers must name peer ports, "+
		"Kafka clients must use Kafka ports, and TLS must be on for all nodes or none")
}

func readHello(r io.Reader) (hello, error) {
	var prefix [len(magic) + 2]byte
	if _, err := io.ReadFull(r, prefix[:]); err != nil {
		return hello{}, err
	}
	if secure.IsHello(prefix[:]) {
		return hello{}, refuse(faultTLS, "the other end uses TLS and this node does not: give certificates to all nodes or none")
	}
	if string(prefix[:len(magic)]) != magic {
		return hello{}, strangerError()
	}
	if v := binary.BigEndian.Uint16(prefix[len(magic):]); v != formatVersion {
		return hello{}, refuse(faultVersion, "the other node speaks peer format %d and this one %d: run the same release on both", v, formatVersion)
	}
	var fixed [27]byte
	if _, err := io.ReadFull(r, fixed[:]); err != nil {
		return hello{}, err
	}
	h := hello{
		from:    raft.NodeID(binary.BigEndian.Uint32(fixed[0:])),
		to:      raft.NodeID(binary.BigEndian.Uint32(fixed[4:])),
		cluster: binary.BigEndian.Uint64(fixed[8:]),
		run:     binary.BigEndian.Uint64(fixed[16:]),
		taken:   fixed[24] == 1,
	}
	length := binary.BigEndian.Uint16(fixed[25:])
	if h.from == 0 || fixed[24] > 1 || length > maxAdvertiseBytes {
		return hello{}, strangerError()
	}
	advertise := make([]byte, length)
	_, err := io.ReadFull(r, advertise)
	h.advertise = string(advertise)
	return h, err
}

// checkCluster refuses a node that belongs to another cluster.
func (t *Transport) checkCluster(id raft.NodeID, theirs uint64) error {
	if ours := t.cluster.Load(); ours != 0 && theirs != 0 && ours != theirs {
		return refuse(faultCluster, "node %d belongs to cluster %016x and this node to cluster %016x: "+
			"check the lists of peers, and that each node has its own data directory", id, theirs, ours)
	}
	return nil
}

// greet is the dialler's half of the handshake. It returns the link to send
// frames on.
func (t *Transport) greet(socket net.Conn, ours hello) (*link, error) {
	_ = socket.SetDeadline(time.Now().Add(handshakeTimeout))
	stream := socket
	if t.cfg.TLS != nil {
		cfg := t.cfg.TLS().Clone()
		cfg.ServerName = cmp.Or(cfg.ServerName, secure.NodeName(int(ours.to)))
		encrypted, err := secure.Client(socket, cfg)
		if err == nil {
			err = checkCertificate(encrypted, ours.to)
		}
		if err != nil {
			return nil, t.explainTLS(err)
		}
		stream = encrypted
	}
	if _, err := stream.Write(ours.encode()); err != nil {
		return nil, t.explainTLS(err)
	}
	theirs, err := readHello(stream)
	if err != nil {
		return nil, t.explainTLS(err)
	}
	if theirs.from != ours.to {
		return nil, refuse(faultNode, "node %d answers where node %d should be: correct the list of peers, or that node's id", theirs.from, ours.to)
	}
	if err := t.checkCluster(theirs.from, theirs.cluster); err != nil {
		return nil, err
	}
	if theirs.taken {
		return nil, errTaken
	}
	return newLink(socket, stream, ours.cluster, theirs.run), nil
}

// answer is the listener's half of the handshake. It returns the stream to
// read frames from.
func (t *Transport) answer(socket net.Conn) (net.Conn, hello, error) {
	_ = socket.SetDeadline(time.Now().Add(handshakeTimeout))
	stream := socket
	if t.cfg.TLS != nil {
		encrypted, err := secure.Server(socket, mutual(t.cfg.TLS()))
		if err != nil {
			secure.Linger(socket)
			return nil, hello{}, t.explainTLS(err)
		}
		stream = encrypted
	}
	theirs, err := readHello(stream)
	if encrypted, ok := stream.(*secure.Conn); ok && err == nil {
		err = checkCertificate(encrypted, theirs.from)
	}
	var r *refusal
	if err != nil && (!errors.As(err, &r) || r.fault != faultVersion) {
		return nil, hello{}, t.explainTLS(err)
	}
	ours := t.hello(theirs.from)
	ours.taken = t.isTaken(theirs)
	_, writeErr := stream.Write(ours.encode())
	switch {
	case err != nil:
	case theirs.to != t.cfg.Self:
		err = refuse(faultNode, "node %d looks for node %d here, but this is node %d: correct its list of peers, or this node's id", theirs.from, theirs.to, t.cfg.Self)
	case theirs.from == t.cfg.Self:
		err = refuse(faultNode, "another node also has id %d: give each node its own", theirs.from)
	case writeErr != nil:
		err = writeErr
	default:
		if err = t.checkCluster(theirs.from, theirs.cluster); err == nil && ours.taken {
			err = errTaken
		}
	}
	return stream, theirs, err
}

// explainTLS makes a refusal of an error that came from TLS and not from the
// network under it.
func (t *Transport) explainTLS(err error) error {
	var r *refusal
	if t.cfg.TLS == nil || errors.As(err, &r) || secure.IsNetworkError(err) {
		return err
	}
	if secure.IsPlain(err) {
		return refuse(faultTLS, "the other end does not use TLS and this node does: give certificates to all nodes or none")
	}
	return refuse(faultTLS, "%v: every node needs a certificate of its own, from an authority that the others trust", err)
}

// checkCertificate keeps a client from acting as a node, and one node as another.
func checkCertificate(stream *secure.Conn, id raft.NodeID) error {
	if err := secure.CheckNode(stream.ConnectionState().PeerCertificates[0], int(id)); err != nil {
		return refuse(faultTLS, "%v", err)
	}
	return nil
}

// mutual returns a copy of cfg that admits no caller without a verified
// certificate.
func mutual(cfg *tls.Config) *tls.Config {
	cfg = cfg.Clone()
	if cfg.ClientCAs == nil {
		cfg.ClientCAs = cfg.RootCAs
	}
	verifiesItself := cfg.VerifyConnection != nil || cfg.VerifyPeerCertificate != nil
	if cfg.ClientAuth != tls.RequireAnyClientCert || !verifiesItself {
		cfg.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return cfg
}
