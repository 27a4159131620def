package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/quorlog/quorlog/internal/secure"
)

// readPassword returns the password in the file that a flag names, or else in
// an environment variable, or else "". No flag takes a password itself, since
// other users of the machine can read a command line.
func readPassword(flag, path, variable string) (password string, err error) {
	source := flag
	if path != "" {
		password, err = secure.ReadSecretFile(path)
	} else if value := os.Getenv(variable); value != "" {
		source = variable
		password, err = secure.ReadSecret(strings.NewReader(value))
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", source, err)
	}
	return password, nil
}
