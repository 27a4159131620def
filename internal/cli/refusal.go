package cli

// How a broker's refusals are worded.

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
)

// denials say which ACLs a user lacks, where Kafka's own text says only that authorisation has failed.
var denials = map[int16]string{
	kerr.TopicAuthorizationFailed.Code:           "--consume TOPIC, --produce TOPIC or --topic TOPIC --operation NAME",
	kerr.GroupAuthorizationFailed.Code:           "--group GROUP",
	kerr.ClusterAuthorizationFailed.Code:         "--cluster --operation NAME",
	kerr.TransactionalIDAuthorizationFailed.Code: "--transactional-id ID",
}

// describeRefusal words a code, with the broker's own message unless that is empty.
func describeRefusal(code *kerr.Error, message string) string {
	flags, denied := denials[code.Code]
	switch message = strings.TrimSuffix(message, "."); {
	case message == "" && denied:
		message = "the ACLs do not allow this"
	case message == "":
		message = strings.TrimSuffix(code.Description, ".")
	}
	if denied {
		return fmt.Sprintf("%s (%s): an administrator can see 'quorlog acl list USER', and run 'quorlog acl allow USER' with %s", message, code.Message, flags)
	}
	return fmt.Sprintf("%s (%s)", message, code.Message)
}

// withRemedy words a denial that has come straight from the client library.
func withRemedy(err error) error {
	code, _ := errors.AsType[*kerr.Error](err)
	if code == nil || denials[code.Code] == "" {
		return err
	}
	message := code.Description
	if code == kerr.TypedErrorForCode(code.Code) {
		message = ""
	}
	return errors.New(strings.Replace(err.Error(), code.Error(), describeRefusal(code, message), 1))
}

// worded drops the name of a refusal's code, since the node's own words follow it.
func worded(err error) error {
	err = withRemedy(err)
	if code, isRefusal := errors.AsType[*kerr.Error](err); isRefusal {
		words := code.Description
		if code.Code == kerr.BrokerIDNotRegistered.Code {
			words += ": see 'quorlog node list'"
		}
		return errors.New(strings.Replace(err.Error(), code.Error(), words, 1))
	}
	return err
}

// refusal words an error in a response.
func refusal(code int16, message *string) error {
	if code == 0 {
		return nil
	}
	if message == nil {
		message = new("")
	}
	return errors.New(describeRefusal(kerr.TypedErrorForCode(code), *message))
}

// missingTopicError is the error for a topic that does not exist.
type missingTopicError string

func (e missingTopicError) Error() string {
	return fmt.Sprintf("topic %q does not exist: see 'quorlog topic list'", string(e))
}

func topicError(topic string, err error, message string) error {
	var code *kerr.Error
	switch {
	case !errors.As(err, &code):
		return err
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return missingTopicError(topic)
	case errors.Is(err, kerr.UnknownTopicID):
		return fmt.Errorf("topic %q has been deleted", topic)
	case message == "" && errors.Is(err, kerr.InvalidTopicException):
		message = fmt.Sprintf("%q is not a topic name: use up to 249 ASCII letters, digits, '.', '_' and '-'", topic)
	case message == "" && errors.Is(err, kerr.InvalidTimestamp):
		message = "a record's time is further from now than message.timestamp.after.max.ms (at first an hour) or message.timestamp.before.max.ms allows"
	case strings.HasSuffix(message, "is not a topic config"):
		message += ": 'quorlog topic describe TOPIC --all-configs' lists them"
	}
	if message = describeRefusal(code, message); !strings.Contains(message, strconv.Quote(topic)) {
		return fmt.Errorf("topic %q: %s", topic, message)
	}
	return errors.New(message)
}
