package wire

import (
	"encoding/json"
	"errors"
	"io"
)

// DecodeJSON reads stored JSON. To pass over an unknown field would lose
// it, and leave a replica's state different from the others'.
func DecodeJSON(r io.Reader, value any) error {
	decoder := json.NewDecoder(r)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(value); err != nil {
		return Unknown("its form (%v)", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return Unknown("what follows its JSON")
	}
	return nil
}
