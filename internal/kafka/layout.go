package kafka

// kmsg allocates for a count as soon as it has read it, and one byte on the wire
// can become hundreds in memory. So a request is skimmed first, which allocates
// nothing, to see that its items are all there and to count them.
//
// kmsg does not say which fields a version has, but its encoder shows it. So
// layouts are learnt from that, and none has to be kept in step by hand.

import (
	"bytes"
	"reflect"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A layout is the fields of a request, or of an item in it, in one version.
type layout []field

type field struct {
	kind fieldKind
	// bytes is the size of a fixed field, and of any other while it is empty.
	bytes int
	item  layout
}

type fieldKind uint8

const (
	fixedField fieldKind = iota
	// A sizedField is a string or some bytes.
	sizedField
	arrayField
	tagsField
)

// layouts has the layout for each API key and version that has been used.
var layouts sync.Map

func layoutOf(key kmsg.Key, version int16) layout {
	id := int(key)<<16 | int(version)
	known, ok := layouts.Load(id)
	if !ok {
		request := key.Request()
		request.SetVersion(version)
		known, _ = layouts.LoadOrStore(id, learn(request, reflect.ValueOf(request).Elem()))
	}
	return known.(layout)
}

// learn returns the layout of a part of request, which is empty if the version lacks it or has it in a tag.
func learn(request kmsg.Request, part reflect.Value) layout {
	if part.Kind() == reflect.Struct {
		return learnStruct(request, part)
	}
	original := reflect.ValueOf(part.Interface())
	defer part.Set(original)
	before := request.AppendTo(nil)
	found, growth := probe(request, part)
	// A field that the version lacks changes nothing, and a tagged one brings its tag along.
	if after := request.AppendTo(nil); bytes.Equal(before, after) || len(after) != len(before)+growth {
		return nil
	}
	if found.kind != fixedField && request.IsFlexible() {
		found.bytes = 1
	}
	return layout{found}
}

func learnStruct(request kmsg.Request, part reflect.Value) (l layout) {
	whole := part.Addr().Interface() == any(request)
	for about, value := range part.Fields() {
		if isVersion := whole && about.Name == "Version"; !isVersion && about.Type != reflect.TypeFor[kmsg.Tags]() {
			l = append(l, learn(request, value)...)
		}
	}
	if request.IsFlexible() && (len(l) > 0 || whole) {
		l = append(l, field{kind: tagsField, bytes: 1})
	}
	return l
}

// probe changes a field, and returns what it would be and by how much the request would grow.
func probe(request kmsg.Request, part reflect.Value) (_ field, growthBytes int) {
	switch kind := part.Kind(); {
	case kind == reflect.String:
		part.SetString(part.String() + "x")
		return field{kind: sizedField, bytes: 2}, 1
	case kind == reflect.Pointer:
		part.Set(reflect.ValueOf(new("x")))
		return field{kind: sizedField, bytes: 2}, 1
	case part.Type() == reflect.TypeFor[[]byte]():
		part.SetBytes([]byte("x"))
		return field{kind: sizedField, bytes: 4}, 1
	case kind == reflect.Slice:
		part.Set(reflect.MakeSlice(part.Type(), 1, 1))
		if item, has := part.Index(0).Addr().Interface().(interface{ Default() }); has {
			item.Default()
		}
		item := learn(request, part.Index(0))
		for _, f := range item {
			growthBytes += f.bytes
		}
		return field{kind: arrayField, bytes: 4, item: item}, growthBytes
	case kind == reflect.Array:
		part.Index(0).SetUint(1)
	case kind == reflect.Bool:
		part.SetBool(!part.Bool())
	case part.CanInt():
		part.SetInt(^part.Int())
	case part.CanUint():
		part.SetUint(part.Uint() ^ 1)
	default:
		part.SetFloat(part.Float() + 1)
	}
	return field{kind: fixedField, bytes: int(part.Type().Size())}, 0
}

// skim passes over what has this layout, and returns how many items its arrays and tags have.
func (l layout) skim(body *kbin.Reader) (items int) {
	for _, f := range l {
		switch f.kind {
		case fixedField:
			body.Span(f.bytes)
		case sizedField:
			body.Span(f.length(body))
		case arrayField:
			for count := f.length(body); count > 0 && body.Ok(); count-- {
				items += 1 + f.item.skim(body)
			}
		case tagsField:
			for count := body.Uvarint(); count > 0 && body.Ok(); count-- {
				body.Uvarint()
				// A tag's layout is not known, so any two of its bytes may be an item.
				items += 1 + len(body.Span(int(body.Uvarint())))/2
			}
		}
	}
	return items
}

// length reads the length of a field, which is zero if it is null.
func (f field) length(body *kbin.Reader) int {
	switch f.bytes {
	case 1:
		return max(0, int(int32(body.Uvarint()))-1)
	case 2:
		return max(0, int(body.Int16()))
	default:
		return max(0, int(body.Int32()))
	}
}
