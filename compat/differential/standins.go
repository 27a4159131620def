package differential

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// prefixFormat starts each name that a play uses. A list leaves out the items of other plays.
const prefixFormat = "play%04d-"

var (
	foreignName = regexp.MustCompile(`play\d{4}-`)
	scramValue  = regexp.MustCompile(`\b([rsv])=[^,]+`)
	started     = time.Now()
)

const (
	noID    = "no id"
	someID  = "some id"
	noText  = "no text"
	noError = "NONE"
)

// standIns replace the values that no two brokers share, in a way that keeps what a client can tell from them.
type standIns struct {
	prefix     string
	addresses  []string
	topicNames map[[16]byte]string
	seen       map[string][]any
	// key is that of the answer at hand.
	key kmsg.Key
}

func newStandIns(b *broker, prefix string) standIns {
	return standIns{prefix: prefix, addresses: append(slices.Clone(b.Brokers), b.login), topicNames: map[[16]byte]string{}, seen: map[string][]any{}}
}

// replace has every rule by which a field is not compared as it is.
func (s *standIns) replace(name string, v reflect.Value) (standIn string, replaced bool) {
	v = reflect.Indirect(v)
	isText, isNumber := v.Kind() == reflect.String, v.CanInt()
	switch name {
	case "UnknownTags":
		tags := v.Interface().(kmsg.Tags)
		return fmt.Sprint(tags.Len(), " tags"), true
	case "ErrorCode":
		if err := kerr.TypedErrorForCode(int16(v.Int())); err != nil {
			return err.Message, true
		}
		return noError, true
	case "ErrorMessage", "Documentation": // The wording is a broker's own.
		if !isText || v.Len() == 0 {
			return noText, true
		}
		return "some text", true
	case "ClusterID", "Dir":
		return "some text", isText && v.Len() > 0
	case "SASLAuthBytes": // Nonces, salts and proofs are random.
		return strconv.Quote(scramValue.ReplaceAllString(string(v.Bytes()), "$1=")), true
	case "TopicID", "ReplicaDirectoryID":
		if v.IsZero() {
			return noID, true
		}
		return cmp.Or(s.topicNames[v.Interface().([16]byte)], someID), true
	case "Port":
		i := slices.IndexFunc(s.addresses, func(address string) bool { return strings.HasSuffix(address, fmt.Sprint(":", v)) })
		return fmt.Sprint("port ", i+1), i >= 0
	case "MemberID", "LeaderID":
		if isText && v.Len() > 0 && !strings.HasPrefix(v.String(), s.prefix) {
			return s.number("member", v.String()), true
		}
	case "ProducerID":
		if v.Int() >= 0 {
			return s.number("producer", v.Int()), true
		}
	case "SessionID":
		if v.Int() != 0 {
			return s.number("session", v.Int()), true
		}
	case "LeaderEpoch", "PartitionLeaderEpoch": // Quorlog's is a Raft term.
		if v.Int() >= 0 {
			return s.number("leader epoch", v.Int()), true
		}
	case "MemberEpoch", "Epoch", "AssignmentEpoch":
		if v.Int() > 0 {
			return s.number("group epoch", v.Int()), true
		}
	case "Timestamp", "LogAppendTime", "FirstTimestamp", "MaxTimestamp", "LastTimestamp", "StartTimestamp", "LastFetchTimestamp", "LastCaughtUpTimestamp":
		if since := v.Int() - recordTime; 0 <= since && v.Int() < started.UnixMilli() {
			return fmt.Sprint("the records' time + ", since), true
		}
		return "now", started.UnixMilli() <= v.Int() && v.Int() <= time.Now().UnixMilli()
	case "HighWatermark": // The controller's counts its own entries.
		return "above 0", s.key == kmsg.DescribeQuorum && v.Int() > 0
	case "HeartbeatIntervalMillis", "FinalizedFeaturesEpoch", "Size", "TotalBytes", "UsableBytes", "LogEndOffset":
		return "above 0", isNumber && v.Int() > 0
	}
	return "", false
}

// number counts the values of one kind in the order in which a play meets them, so that equal ones stay equal.
func (s *standIns) number(kind string, value any) string {
	if !slices.Contains(s.seen[kind], value) {
		s.seen[kind] = append(s.seen[kind], value)
	}
	return fmt.Sprint(kind, " #", slices.Index(s.seen[kind], value)+1)
}

// text takes the play's prefix off its names, so that a difference reads the same at every version.
func (s *standIns) text(text string) string {
	text = strings.ReplaceAll(text, s.prefix, "")
	if len(text) > 100 {
		return fmt.Sprintf("%q... (%d bytes, checksum %08x)", text[:20], len(text), checksum([]byte(text)))
	}
	return strconv.Quote(text)
}
