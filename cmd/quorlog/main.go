// Command quorlog runs a Kafka-compatible replicated log, and talks to one.
package main

import (
	"os"

	"github.com/quorlog/quorlog/internal/cli"
)

func main() { os.Exit(cli.Main()) }
