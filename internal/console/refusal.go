package console

import (
	"errors"
	"fmt"
	"net/http"
)

// A refusal is an error with a status of its own.
type refusal struct {
	error
	status int
}

func refuse(status int, format string, args ...any) error {
	return refusal{fmt.Errorf(format, args...), status}
}

func fail(w http.ResponseWriter, err error) {
	r := refusal{status: http.StatusServiceUnavailable}
	errors.As(err, &r)
	http.Error(w, err.Error(), r.status)
}
