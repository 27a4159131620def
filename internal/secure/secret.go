package secure

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxTextBytes is far above a bundle of every public authority.
const maxTextBytes = 4 << 20

// readText returns what r holds as UTF-8, with no byte-order mark.
func readText(r io.Reader) ([]byte, error) {
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(r, maxTextBytes), unicode.BOMOverride(transform.Nop)))
	if err == nil && len(text) >= maxTextBytes {
		err = fmt.Errorf("it is over %d MiB long", maxTextBytes>>20)
	}
	return text, err
}

// ReadSecret returns the one line that r holds. Spaces are part of it, and a
// byte-order mark and line ends are not. No error quotes the text.
func ReadSecret(r io.Reader) (string, error) {
	text, err := readText(r)
	text = bytes.TrimRight(text, "\r\n")
	switch {
	case err != nil:
		return "", err
	case len(text) == 0:
		return "", errors.New("it is empty")
	case bytes.ContainsAny(text, "\r\n"):
		return "", errors.New("it has more than one line: it must hold the password alone")
	case bytes.IndexByte(text, 0) >= 0:
		return "", errors.New("it is not text: save it as UTF-8")
	}
	return string(text), nil
}

// ReadSecretFile is ReadSecret for a file.
func ReadSecretFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	secret, err := ReadSecret(file)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return secret, nil
}
