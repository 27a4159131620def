package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
)

// DecodeJSON reads stored JSON. To pass over an unknown field would lose
// it, and leave a replica's state different from the others'. It takes no
// reader, since a failure to read would then pass for a newer format.
func DecodeJSON(encoded []byte, value any) error {
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(value); err != nil {
		return Unknown("its form (%v)", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return Unknown("what follows its JSON")
	}
	return nil
}
