package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/quorlog/quorlog/broker"
)

// serverOptions are the flags that serve and dev share.
type serverOptions struct {
	dir      string
	logLevel slog.Level
}

func (o *serverOptions) register(cmd *cobra.Command, dir string, level slog.Level) {
	cmd.Flags().StringVar(&o.dir, "data", dir, "keep data in `DIR`")
	cmd.Flags().TextVar(&o.logLevel, "log-level", level, "log from this `LEVEL` up: debug, info, warn or error")
}

// checkDir keeps an unset shell variable from starting a node in memory.
func (o *serverOptions) checkDir() error {
	if o.dir == "" {
		return errors.New("--data is empty: name a directory")
	}
	return nil
}

func (o *serverOptions) logger(cmd *cobra.Command) *slog.Logger {
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: o.logLevel}))
}

// explainListen names the flag that moves a listener whose port is taken.
func explainListen(err error, flagFor func(role string) string) error {
	var listen *broker.ListenError
	if !errors.As(err, &listen) || !errors.Is(err, syscall.EADDRINUSE) {
		return err
	}
	return fmt.Errorf("the %s address %s is in use: stop the program that has it, or choose another with %s",
		listen.Role, listen.Address, flagFor(listen.Role))
}
