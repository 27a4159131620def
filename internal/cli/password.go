package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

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

// newPassword reads one from a file if that is given, else from the terminal or standard input.
func newPassword(cmd *cobra.Command, file string) (string, error) {
	if file != "" && file != "-" {
		return readPassword("--new-password-file", file, "")
	}
	input, isFile := cmd.InOrStdin().(*os.File)
	if !isFile || !term.IsTerminal(int(input.Fd())) {
		password, err := secure.ReadSecret(cmd.InOrStdin())
		if err != nil {
			return "", fmt.Errorf("the password on standard input: %w", err)
		}
		return password, nil
	}
	first, err := prompt(cmd, int(input.Fd()), "New password: ")
	if err != nil {
		return "", err
	}
	again, err := prompt(cmd, int(input.Fd()), "Again: ")
	if err == nil && first != again {
		return "", errors.New("the passwords differ, so nothing was changed")
	}
	return first, err
}

// prompt turns the terminal's echo back on even if it is interrupted.
func prompt(cmd *cobra.Command, terminal int, question string) (string, error) {
	state, err := term.GetState(terminal)
	if err != nil {
		return "", err
	}
	cmd.PrintErr(question)
	defer cmd.PrintErrln()
	var typed []byte
	ended := make(chan error, 1)
	go func() {
		var err error
		typed, err = term.ReadPassword(terminal)
		ended <- err
	}()
	select {
	case <-cmd.Context().Done():
		return "", cmp.Or(term.Restore(terminal, state), errInterrupted)
	case err = <-ended:
	}
	password, invalid := secure.ReadSecret(bytes.NewReader(typed))
	if err = cmp.Or(err, invalid); err != nil {
		return "", fmt.Errorf("the password: %w", err)
	}
	return password, nil
}
