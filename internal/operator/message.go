package operator

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/quorlog/quorlog/internal/kafkaerr"
)

// longestWait bounds a request, so that a node that cannot answer is left for another.
const longestWait = 10 * time.Second

// An API is a key, with the types of its question and its answer.
type API[Question, Answer any] kmsg.Key

// Versions lets a client send these APIs.
func Versions() kgo.Opt {
	versions := kversion.Stable()
	for key := int16(firstKey); key <= lastKey; key++ {
		versions.SetMaxKeyVersion(key, 0)
	}
	return kgo.MaxVersions(versions)
}

// Ask asks a node, or any through a client. A refusal is a *kerr.Error with the
// node's own Description, and some come with an answer.
func (api API[Question, Answer]) Ask(ctx context.Context, node kmsg.Requestor, question Question) (Answer, error) {
	return api.AskWith(ctx, node, question, nil)
}

// AskWith is Ask for a question that comes with record batches.
func (api API[Question, Answer]) AskWith(ctx context.Context, node kmsg.Requestor, question Question, batches []byte) (answer Answer, err error) {
	wait := longestWait
	if deadline, set := ctx.Deadline(); set { // the node's timeout comes first, since its answer says more
		wait = min(wait, time.Until(deadline)*9/10)
	}
	request := &Request{Header: Header{API: kmsg.Key(api)}, TimeoutMillis: int32(max(wait.Milliseconds(), 1)), Batches: batches}
	if request.Question, err = json.Marshal(question); err != nil {
		return answer, err
	}
	received, err := node.Request(ctx, request)
	if err != nil {
		return answer, err
	}
	response := received.(*Response)
	if len(response.Answer) > 0 {
		err = json.Unmarshal(response.Answer, &answer)
	}
	return answer, cmp.Or(kafkaerr.FromResponse(response.ErrorCode, response.ErrorMessage), err)
}

// Refused reports whether err has a code, whatever its Description.
func Refused(err error, code *kerr.Error) bool {
	var refusal *kerr.Error
	return errors.As(err, &refusal) && refusal.Code == code.Code
}

// A Header is what a Request and a Response have in common. Every API has only version 0.
type Header struct{ API kmsg.Key }

// Key implements kmsg.Request and kmsg.Response.
func (h Header) Key() int16 { return h.API.Int16() }

// MaxVersion implements kmsg.Request and kmsg.Response.
func (Header) MaxVersion() int16 { return 0 }

// GetVersion implements kmsg.Request and kmsg.Response.
func (Header) GetVersion() int16 { return 0 }

// SetVersion implements kmsg.Request and kmsg.Response.
func (Header) SetVersion(int16) {}

// IsFlexible implements kmsg.Request and kmsg.Response.
func (Header) IsFlexible() bool { return false }

// A Request is a question on the wire.
type Request struct {
	Header
	TimeoutMillis     int32
	Question, Batches []byte
}

// Timeout implements kmsg.TimeoutRequest.
func (r *Request) Timeout() int32 { return r.TimeoutMillis }

// SetTimeout implements kmsg.SetTimeoutRequest.
func (r *Request) SetTimeout(millis int32) { r.TimeoutMillis = millis }

// ResponseKind implements kmsg.Request.
func (r *Request) ResponseKind() kmsg.Response { return &Response{Header: r.Header} }

// AppendTo implements kmsg.Request.
func (r *Request) AppendTo(b []byte) []byte {
	return kbin.AppendBytes(kbin.AppendBytes(kbin.AppendInt32(b, r.TimeoutMillis), r.Question), r.Batches)
}

// ReadFrom implements kmsg.Request. The request then points into b.
func (r *Request) ReadFrom(b []byte) error {
	fields := kbin.Reader{Src: b}
	r.TimeoutMillis, r.Question, r.Batches = fields.Int32(), fields.Bytes(), fields.Bytes()
	return fields.Complete()
}

// A Response is an answer on the wire.
type Response struct {
	Header
	ErrorCode    int16
	ErrorMessage *string
	Answer       []byte
}

// RequestKind implements kmsg.Response.
func (r *Response) RequestKind() kmsg.Request { return &Request{Header: r.Header} }

// AppendTo implements kmsg.Response.
func (r *Response) AppendTo(b []byte) []byte {
	return kbin.AppendBytes(kbin.AppendNullableString(kbin.AppendInt16(b, r.ErrorCode), r.ErrorMessage), r.Answer)
}

// ReadFrom implements kmsg.Response.
func (r *Response) ReadFrom(b []byte) error {
	fields := kbin.Reader{Src: b}
	r.ErrorCode, r.ErrorMessage, r.Answer = fields.Int16(), fields.NullableString(), fields.Bytes()
	return fields.Complete()
}
