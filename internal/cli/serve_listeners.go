package cli

import (
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/quorlog/quorlog/broker"
)

// parseListeners reads NAME=HOST:PORT[,advertise=HOST:PORT][,security=KIND]. An
// entry may hold several with semicolons between, as a variable must.
func parseListeners(entries []string) ([]broker.Listener, error) {
	var listeners []broker.Listener
	for spec := range strings.SplitSeq(strings.Join(entries, ";"), ";") {
		if strings.TrimSpace(spec) == "" {
			continue
		}
		listener, err := parseListener(spec)
		if err != nil {
			return nil, fmt.Errorf("--listener: %w", err)
		}
		listeners = append(listeners, listener)
	}
	return listeners, nil
}

func parseListener(spec string) (l broker.Listener, err error) {
	for i, field := range strings.Split(spec, ",") {
		key, value, ok := strings.Cut(field, "=")
		switch key, value = strings.TrimSpace(key), strings.TrimSpace(value); {
		case ok && i == 0:
			l.Name, l.Listen = key, value
			_, _, err = splitAddress(value)
		case ok && key == "advertise":
			l.Advertise = value
			_, err = dialAddress(value)
		case ok && key == "security":
			l.Security = broker.Security(value)
			err = l.Security.Check()
		default:
			err = fmt.Errorf("%q is not NAME=HOST:PORT[,advertise=HOST:PORT][,security=KIND]: repeat the flag for each listener", spec)
		}
		if err != nil {
			return l, err
		}
	}
	return l, nil
}

var errWasSecured = errors.New("this cluster has been secured, and would now let anyone in: " +
	"give --certs or --security sasl as before, or --security none if that is meant")

// listenFlags say what moves a listener, gives its address to others, and secures it.
type listenFlags struct{ listen, advertise, security string }

func serveFlags(cfg broker.Config, listen *broker.ListenError) listenFlags {
	switch {
	case listen.Role == "HTTP":
		return listenFlags{listen: "--http"}
	case listen.Role == "peer" && cfg.PeerListen == "":
		return listenFlags{listen: "--peers"}
	case listen.Role == "peer":
		return listenFlags{listen: "--peer-listen", advertise: "--peer-advertise HOST:PORT"}
	case listen.Listener == broker.DefaultListener:
		return listenFlags{"--listen", "--advertise HOST:PORT", "--security"}
	default:
		option := "--listener " + listen.Listener
		return listenFlags{option, "advertise=HOST:PORT in " + option, "security= in " + option}
	}
}

// explainListen says, in flags, what to do about a port that cannot be opened.
func explainListen(err error, hasCerts bool, flagsOf func(*broker.ListenError) listenFlags) error {
	if errors.Is(err, broker.ErrWasSecured) {
		return errWasSecured
	}
	listen, ok := errors.AsType[*broker.ListenError](err)
	if !ok {
		return err
	}
	flags, place := flagsOf(listen), fmt.Sprintf("the %s address %s", listen.Role, listen.Address)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return fmt.Errorf("%s is in use: stop the program that has it, or choose another with %s", place, flags.listen)
	case errors.Is(err, broker.ErrExposed):
		remedy := "run 'quorlog certs' and give --certs DIR"
		if hasCerts {
			remedy = "leave out " + flags.security
		}
		return fmt.Errorf("other machines could reach %s, and it has no TLS: %s, or give %s a loopback address, "+
			"or give --insecure if this is a private test network", place, remedy, flags.listen)
	case errors.Is(err, broker.ErrOpenToPeers):
		return fmt.Errorf("any process that reaches %s would be past the users and ACLs: run 'quorlog certs' and give --certs DIR, "+
			"with --security sasl if clients are not to use TLS, or give --insecure if this is a test", place)
	case errors.Is(err, broker.ErrNoCerts):
		return fmt.Errorf("%s is to have TLS: run 'quorlog certs' and give --certs DIR", place)
	case errors.Is(err, broker.ErrNotAdvertised):
		return fmt.Errorf("%s stands for all of this machine's, so others need to be told which to dial: give %s", place, flags.advertise)
	}
	return err
}
