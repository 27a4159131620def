// Command kv is a replicated, linearizable key-value store. Any node serves
// GET and PUT on /keys/KEY, and PUT and DELETE on /members/ID. Start three:
//
//	kv -id 1 -dir data1 -http 127.0.0.1:8001 127.0.0.1:7001 127.0.0.1:7002 127.0.0.1:7003
package main

import (
	"context"
	"encoding/gob"
	"errors"
	"flag"
	"io"
	"log"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"github.com/quorlog/quorlog"
)

// store is the state machine. A command is an escaped key, a space and a value.
type store struct {
	mu     sync.Mutex
	values map[string]string
}

func (s *store) Apply(_ uint64, command []byte) ([]byte, error) {
	key, value, _ := strings.Cut(string(command), " ")
	s.mu.Lock()
	defer s.mu.Unlock()
	s.values[key] = value
	return nil, nil
}

func (s *store) Snapshot() (func(io.Writer) error, error) {
	view := maps.Clone(s.values) // no Apply runs during this call
	return func(w io.Writer) error { return gob.NewEncoder(w).Encode(view) }, nil
}

func (s *store) Restore(_ uint64, r io.Reader) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.values)
	return gob.NewDecoder(r).Decode(&s.values)
}

// failed answers 504 if a write may have taken effect, and 503 if it has not.
func failed(w http.ResponseWriter, err error) bool {
	if errors.Is(err, quorlog.ErrOutcomeUnknown) {
		http.Error(w, err.Error(), http.StatusGatewayTimeout)
	} else if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	}
	return err != nil
}

func (s *store) route(group *quorlog.Group) {
	http.HandleFunc("GET /keys/{key}", func(w http.ResponseWriter, r *http.Request) {
		if failed(w, group.Barrier(r.Context())) {
			return
		}
		s.mu.Lock()
		value, found := s.values[url.QueryEscape(r.PathValue("key"))]
		s.mu.Unlock()
		if w.Header().Set("Content-Type", "application/octet-stream"); !found {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, value)
	})
	http.HandleFunc("PUT /keys/{key}", func(w http.ResponseWriter, r *http.Request) {
		value, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 1<<20))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		_, err = group.Propose(r.Context(), append([]byte(url.QueryEscape(r.PathValue("key"))+" "), value...))
		failed(w, err)
	})
	for method, change := range map[string]func(context.Context, int) error{"PUT": group.AddVoter, "DELETE": group.Remove} {
		http.HandleFunc(method+" /members/{id}", func(w http.ResponseWriter, r *http.Request) {
			if id, err := strconv.Atoi(r.PathValue("id")); err != nil {
				http.Error(w, err.Error(), http.StatusBadRequest)
			} else {
				failed(w, change(r.Context(), id))
			}
		})
	}
}

func main() {
	config := quorlog.Config{Peers: map[int]string{}, Logger: slog.Default()}
	flag.IntVar(&config.ID, "id", 1, "this node's place among the peers, from 1")
	flag.StringVar(&config.Dir, "dir", "kv-data", "the data directory")
	flag.StringVar(&config.Certs, "certs", "", "a directory from 'quorlog certs', for peers beyond loopback")
	flag.DurationVar(&config.ElectionTimeout, "election", 0, "the election timeout (default 1s)")
	address := flag.String("http", "127.0.0.1:8001", "the address for clients")
	flag.Parse()
	for i, peer := range flag.Args() {
		config.Peers[i+1] = peer
	}
	node, err := quorlog.Open(config)
	if err != nil {
		log.Fatal(err)
	}
	s := &store{values: map[string]string{}}
	group, err := node.Group("kv", s)
	if err != nil {
		log.Fatal(err)
	}
	s.route(group)
	go func() { log.Fatal(http.ListenAndServe(*address, nil)) }()
	<-group.Done()
	log.Fatal(group.Err())
}
