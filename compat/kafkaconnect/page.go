package kafkaconnect

import (
	"fmt"
	"os"
	"strings"
)

const pagePath = "docs/migrating.md"

// page holds the blocks of code in the manual's page on moving, which the check follows so that it stays true.
type page struct{ prepare, properties, lag string }

func readPage(path string) (p page, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return p, err
	}
	for heading, block := range map[string]*string{"Prepare Quorlog": &p.prepare, "Copy": &p.properties, "Watch the lag": &p.lag} {
		_, section, _ := strings.Cut(string(text), ". "+heading+"\n")
		section, _, _ = strings.Cut(section, "\n## ")
		parts := strings.Split(section, "```")
		if len(parts) != 3 {
			return p, fmt.Errorf("%s must have one block of code under a step called %q", path, heading)
		}
		_, *block, _ = strings.Cut(parts[1], "\n")
	}
	return p, nil
}
