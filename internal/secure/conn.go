package secure

import (
	"crypto/tls"
	"errors"
	"net"
	"sync"
)

const (
	recordBytes = 16 << 10
	// Below minOwnRecordBytes, copying a piece is cheaper than a record of its own.
	minOwnRecordBytes = 4 << 10
	// writeBytes is how much is encrypted for one system call. It fits a core's cache.
	writeBytes = 256 << 10
	// maxHandshakeBytes is several times a long chain of certificates.
	maxHandshakeBytes = 64 << 10
	maxOwedBytes      = 4 << 10
)

var (
	errLongHandshake = errors.New("the TLS handshake is over 64 KiB long")
	errOwesTooMuch   = errors.New("the other end keeps asking for new TLS keys")

	stages      = sync.Pool{New: func() any { return new([recordBytes]byte) }}
	ciphertexts = sync.Pool{New: func() any { return new([]byte) }}
)

// A Conn is TLS over a socket. Unlike a tls.Conn it writes many records in one
// system call, can encrypt without blocking, and closes without blocking. It
// sends no closing alert: every protocol here knows where its messages end.
type Conn struct {
	net.Conn
	tls     *tls.Conn
	records records
	writing sync.Mutex
}

// Client shakes hands as a client. The caller sets the socket's deadline.
func Client(socket net.Conn, config *tls.Config) (*Conn, error) {
	return handshake(socket, config, tls.Client)
}

// Server shakes hands as a server. The caller sets the socket's deadline.
func Server(socket net.Conn, config *tls.Config) (*Conn, error) {
	return handshake(socket, config, tls.Server)
}

func handshake(socket net.Conn, config *tls.Config, side func(net.Conn, *tls.Config) *tls.Conn) (*Conn, error) {
	c := &Conn{Conn: socket, records: records{Conn: socket}}
	c.tls = side(&c.records, config)
	if err := c.tls.Handshake(); err != nil {
		return nil, err
	}
	c.records.established = true
	return c, nil
}

// ConnectionState says who is at the other end.
func (c *Conn) ConnectionState() tls.ConnectionState { return c.tls.ConnectionState() }

func (c *Conn) Read(b []byte) (int, error) { return c.tls.Read(b) }

func (c *Conn) Write(b []byte) (int, error) {
	if err := c.writePieces([][]byte{b}); err != nil {
		return 0, err
	}
	return len(b), nil
}

// WriteBuffers writes pieces in few system calls, with TLS or without. It may change the outer slice.
func WriteBuffers(conn net.Conn, pieces *net.Buffers) error {
	if c, encrypted := conn.(*Conn); encrypted {
		return c.writePieces(*pieces)
	}
	_, err := pieces.WriteTo(conn)
	return err
}

func (c *Conn) writePieces(pieces [][]byte) (err error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	buffer := ciphertexts.Get().(*[]byte)
	defer ciphertexts.Put(buffer)
	for len(pieces) > 0 && err == nil {
		count, room := 0, writeBytes
		for ; count < len(pieces) && len(pieces[count]) <= room; count++ {
			room -= len(pieces[count])
		}
		if count > 0 {
			err = c.send(buffer, pieces[:count])
			pieces = pieces[count:]
			continue
		}
		large := pieces[0]
		for ; len(large) > writeBytes && err == nil; large = large[writeBytes:] {
			err = c.send(buffer, [][]byte{large[:writeBytes]})
		}
		pieces[0] = large
	}
	return err
}

func (c *Conn) send(buffer *[]byte, pieces [][]byte) (err error) {
	if *buffer, err = c.Seal((*buffer)[:0], pieces); err == nil {
		_, err = c.Conn.Write(*buffer)
	}
	return err
}

// Seal appends the records for pieces to out, and never blocks. The caller must
// write them to the socket before it seals or writes anything else.
func (c *Conn) Seal(out []byte, pieces [][]byte) (_ []byte, err error) {
	c.records.collect(out)
	stage := stages.Get().(*[recordBytes]byte)
	defer stages.Put(stage)
	staged := stage[:0]
	encrypt := func(b []byte) {
		if len(b) > 0 && err == nil {
			_, err = c.tls.Write(b)
		}
	}
	for _, piece := range pieces {
		fits := len(staged)+len(piece) <= recordBytes
		if large := len(piece) >= minOwnRecordBytes; large || !fits {
			encrypt(staged)
			if staged = staged[:0]; large {
				encrypt(piece)
				continue
			}
		}
		staged = append(staged, piece...)
	}
	encrypt(staged)
	return c.records.take(), err
}

// CloseWrite ends the stream in this direction.
func (c *Conn) CloseWrite() error {
	if socket, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return socket.CloseWrite()
	}
	return errors.ErrUnsupported
}

// Socket returns the TCP socket that conn is, or that it runs TLS over, or else nil.
func Socket(conn net.Conn) *net.TCPConn {
	if encrypted, ok := conn.(*Conn); ok {
		conn = encrypted.Conn
	}
	socket, _ := conn.(*net.TCPConn)
	return socket
}

// records is the socket as crypto/tls sees it. After the handshake, what is
// written to it only collects. So what TLS writes of its own accord while it
// reads, such as the answer to a change of keys, leaves with the next write.
type records struct {
	net.Conn
	established    bool
	handshakeBytes int

	mu      sync.Mutex
	sealing bool
	out     []byte
}

func (r *records) Read(b []byte) (int, error) {
	if r.established {
		return r.Conn.Read(b)
	}
	if r.handshakeBytes > maxHandshakeBytes {
		return 0, errLongHandshake
	}
	n, err := r.Conn.Read(b)
	r.handshakeBytes += n
	return n, err
}

func (r *records) Write(b []byte) (int, error) {
	if !r.established {
		return r.Conn.Write(b)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.sealing && len(r.out) > maxOwedBytes {
		return 0, errOwesTooMuch
	}
	r.out = append(r.out, b...)
	return len(b), nil
}

func (r *records) collect(out []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.out, r.sealing = append(out, r.out...), true
}

func (r *records) take() (out []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	out, r.out, r.sealing = r.out, nil, false
	return out
}
