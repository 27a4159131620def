package cluster

import (
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"
)

// Main runs a command that starts clusters. An interrupt only cancels run, so that it can clean up before the exit.
func Main(name string, run func(context.Context) error) {
	log.SetFlags(0)
	// Writing to a closed standard output then fails, where it would have ended the process.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	err := run(ctx)
	switch {
	case ctx.Err() != nil:
		log.Fatalf("%s: interrupted", name)
	case err != nil:
		log.Fatalf("%s: %v", name, err)
	}
}
