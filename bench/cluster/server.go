package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Server is a process that runs beside a cluster, such as a database.
type Server struct{ node *node }

// StartServer starts cmd, with its output in the file at logPath.
func StartServer(logPath string, cmd *exec.Cmd) (*Server, error) {
	n, err := startNode(logPath, cmd)
	if err != nil {
		return nil, err
	}
	return &Server{n}, nil
}

// Stop sends the server a signal, and waits for its end.
func (s *Server) Stop(signal os.Signal) { s.node.stop(signal) }

// Alive returns an error if the server has exited by itself.
func (s *Server) Alive() error {
	if !s.node.running() && !s.node.killed {
		return fmt.Errorf("the server that wrote %s exited", filepath.Base(s.node.logPath))
	}
	return nil
}

// Explain adds the end of the server's log to an error, unless it is nil.
func (s *Server) Explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w\n--- %s ---\n%s", err, filepath.Base(s.node.logPath), lastLines(s.node.log()))
}
