package cli

import (
	"errors"
	"log/slog"

	"github.com/spf13/cobra"
)

// serverOptions are the flags that serve and dev share.
type serverOptions struct {
	dir      string
	logLevel slog.Level
	memory   byteSize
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
