package differential

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A field is an answer or a part of one, in a form that can be compared.
type field struct {
	value string
	// parts are a struct's fields, as ".Name", or a list's items, as "[identity]".
	parts map[string]*field
	// foreign is set if it names what belongs to another play.
	foreign bool
}

// identities are the fields by which clients find an item in a list. So the order of such a list does not count.
var identities = []string{
	"Topic", "TopicID", "Partition", "Group", "MemberID", "TransactionalID", "ProducerID", "ApiKey", "Key", "NodeID", "ReplicaID",
	"ResourceType", "ResourceName", "ResourcePatternType", "Principal", "Operation", "PermissionType", "User", "Mechanism", "Entity", "Type", "Name",
}

// ordered are the lists whose order has a meaning.
var ordered = []string{"Replicas", "ConfigSynonyms", "RecordBatches"}

func (s *standIns) describe(response kmsg.Response) *field {
	s.key = kmsg.Key(response.Key())
	return s.field("", reflect.ValueOf(response))
}

// field describes a value, which its struct knows by the given name.
func (s *standIns) field(name string, v reflect.Value) *field {
	if standIn, replaced := s.replace(name, v); replaced {
		return &field{value: standIn}
	}
	switch v.Kind() {
	case reflect.Pointer:
		if v.IsNil() {
			return &field{value: "null"}
		}
		return s.field(name, v.Elem())
	case reflect.Struct:
		f := &field{value: "present", parts: map[string]*field{}}
		for i := range v.NumField() {
			f.parts["."+v.Type().Field(i).Name] = s.field(v.Type().Field(i).Name, v.Field(i))
		}
		return f
	case reflect.Slice:
		return s.list(name, v)
	case reflect.String:
		return &field{value: s.text(v.String())}
	default:
		return &field{value: fmt.Sprint(v.Interface())}
	}
}

// list tells null from empty. kmsg gives nil for both where the protocol has no null.
func (s *standIns) list(name string, v reflect.Value) *field {
	if bytes, isBytes := v.Interface().([]byte); isBytes && bytes != nil {
		if name != "RecordBatches" {
			return &field{value: s.text(string(bytes))}
		}
		v = reflect.ValueOf(readBatches(bytes))
	}
	f := &field{value: "a list", parts: map[string]*field{}}
	var plain []string
	for i := range v.Len() {
		item := s.field(name, v.Index(i))
		id, identified := identity(item)
		switch {
		case item.parts == nil:
			plain = append(plain, item.value)
			continue
		case foreignName.MatchString(id) || item.parts[".Entity"] != nil && item.parts[".Entity"].foreign:
			f.foreign = true
			continue
		case !identified || slices.Contains(ordered, name):
			id = strconv.Itoa(i)
		}
		for f.parts["["+id+"]"] != nil {
			id += " again"
		}
		f.parts["["+id+"]"] = item
	}
	if !slices.Contains(ordered, name) {
		slices.Sort(plain)
	}
	switch {
	case v.Type().Elem().Kind() != reflect.Struct && !v.IsNil():
		return &field{value: fmt.Sprint(plain)}
	case v.IsNil() && (v.Type().Elem().Kind() != reflect.Struct || slices.Contains(nullableLists, name)):
		return &field{value: "null"}
	}
	return f
}

// nullableLists are the lists of structs that may be null.
var nullableLists = []string{"AbortedTransactions", "Entries"}

func identity(item *field) (id string, identified bool) {
	var words []string
	for _, name := range identities {
		part := item.parts["."+name]
		switch identified = identified || part != nil; {
		case part == nil || slices.Contains([]string{noID, someID, `""`, "null"}, part.value):
		case part.parts != nil:
			words = append(words, slices.Sorted(maps.Keys(part.parts))...)
		default:
			words = append(words, strings.Trim(part.value, `"`))
		}
	}
	return strings.Join(slices.Compact(words), " "), identified
}

// compare returns a line for each part in which two answers differ.
func compare(path string, kafka, quorlog *field) (lines []string) {
	absent := &field{value: "absent"}
	kafka, quorlog = cmp.Or(kafka, absent), cmp.Or(quorlog, absent)
	switch {
	case kafka.value == quorlog.value:
	case path == "": // One has closed the connection, so what counts is whether the other refused too.
		return []string{fmt.Sprintf("answer: Kafka %s, Quorlog %s", cmp.Or(kafka.firstError(), kafka.value), cmp.Or(quorlog.firstError(), quorlog.value))}
	default:
		return []string{fmt.Sprintf("%s: Kafka %s, Quorlog %s", path, kafka.summary(), quorlog.summary())}
	}
	// The rest of an item follows from its error.
	if code := ".ErrorCode"; kafka.parts[code] != nil && kafka.parts[code].value != quorlog.parts[code].value {
		return compare(path+code, kafka.parts[code], quorlog.parts[code])
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(kafka.parts)), maps.Keys(quorlog.parts))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		// Quorlog may explain an error where Kafka does not, and no client shows the message of a success.
		if name == ".ErrorMessage" && (kafka.parts[name].value == noText || kafka.summary() == kafka.value && kafka.parts[".ErrorCode"] != nil) {
			continue
		}
		lines = append(lines, compare(path+name, kafka.parts[name], quorlog.parts[name])...)
	}
	return lines
}

func (f *field) summary() string {
	if code := f.parts[".ErrorCode"]; code != nil && code.value != noError {
		return code.value
	}
	return f.value
}

// firstError looks at any depth, and returns "" if there is none.
func (f *field) firstError() string {
	if summary := f.summary(); summary != f.value {
		return summary
	}
	for _, part := range sorted(f.parts) {
		if code := part.firstError(); code != "" {
			return code
		}
	}
	return ""
}

// errorsIn returns the errors anywhere in a response, which may be nil.
func errorsIn(response kmsg.Response) (found []error) {
	var search func(reflect.Value)
	search = func(v reflect.Value) {
		switch v = reflect.Indirect(v); {
		case v.Kind() == reflect.Struct:
			if code := v.FieldByName("ErrorCode"); code.IsValid() && code.Int() != 0 {
				found = append(found, kerr.ErrorForCode(int16(code.Int())))
			}
			for i := range v.NumField() {
				search(v.Field(i))
			}
		case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct:
			for i := range v.Len() {
				search(v.Index(i))
			}
		}
	}
	search(reflect.ValueOf(response))
	return found
}
