// Package kafkaerr makes Kafka's errors with a description of the case at hand.
package kafkaerr

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

// New returns a copy of kind with its own description. Compare it by Code.
func New(kind *kerr.Error, format string, args ...any) *kerr.Error {
	err := *kind
	err.Description = fmt.Sprintf(format, args...)
	return &err
}

// Code returns the number that stands for err on the wire.
func Code(err *kerr.Error) int16 {
	if err == nil {
		return 0
	}
	return err.Code
}

// FromResponse returns the error that a response's code stands for, with its message if it has one, or nil for no error.
func FromResponse(code int16, message *string) error {
	if code == 0 || message == nil {
		return kerr.ErrorForCode(code)
	}
	return New(kerr.TypedErrorForCode(code), "%s", *message)
}
