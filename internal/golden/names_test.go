package golden

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Some kinds and fields are stored too seldom for a small directory to have them
// all. So each version also lists them, as the source then spelt them, in names.txt.

// storedJSON gives each document's type.
var storedJSON = map[string]string{
	"founding": "engine.founding", "directory-entry": "engine.Change", "directory-snapshot": "engine.directorySnapshot",
	"controller": "controller.change", "node-info": "service.Broker", "events": "engine.storedEvents", "marks": "witness.stored",
	"backup-C": "backup.origin", "backup-O": "backup.offsets", "backup-T": "operator.Topic", "backup-P": "backup.bounds", "backup-E": "backup.ending",
}

// storedNumbers names one constant of each declaration whose values are stored, decide what stored data means, or pass between releases.
var storedNumbers = []string{
	"raft.KindData", "partition.typeOrder", "partition.Requested", "coordinator.Count", "command.DefaultKeys",
	"coordinator/group.recordHeader", "coordinator/group.classic", "coordinator/group.empty", "coordinator/txn.recordHead", "coordinator/txn.noOutcome",
	"access.Absent", "access.SHA256", "access.Produced", "backup.kindCluster",
	"event.Started", "event.Elected", "event.Fresh", "event.Closed", "event.Founding",
	"raft.MsgPreVote", "raft.Refused", "engine.itemRaft", "engine.roomy", "engine.Outsider", "command.messageForward", "witness.news", "coordinator/txn.answerKind",
}

func TestStoredNamesAndNumbersStay(t *testing.T) {
	t.Parallel()
	current := currentNames(t)
	var released []string
	for v := version(1); v <= latest(); v++ {
		released = strings.FieldsFunc(string(must(os.ReadFile(v.path("names.txt")))(t)), func(r rune) bool { return r == '\r' || r == '\n' })
		for _, name := range released {
			if !slices.Contains(current, name) {
				t.Errorf("version %d stores %q, which is gone or has changed. (A constant may be renamed in names.txt too, if it keeps its value.)", v, name)
			}
		}
	}
	for _, name := range current {
		if !slices.Contains(released, name) && !strings.HasPrefix(name, "event.") { // Any release can keep an event that it does not know.
			t.Errorf("%q is new, so it needs a new version: see \"Changing a format\" in docs/storage.md", name)
		}
	}
}

func currentNames(t *testing.T) []string {
	s := &source{t: t, packages: map[string][]*ast.GenDecl{}}
	for document, qualified := range storedJSON {
		pkg, name, _ := strings.Cut(qualified, ".")
		s.addJSON(document+":", pkg, ast.NewIdent(name))
	}
	for _, qualified := range storedNumbers {
		pkg, name, _ := strings.Cut(qualified, ".")
		s.addConstants(pkg, name)
	}
	return slices.Compact(slices.Sorted(slices.Values(s.names)))
}

// source reads the packages under internal, which is the only way to their unexported types.
type source struct {
	t        *testing.T
	packages map[string][]*ast.GenDecl
	names    []string
}

// find returns nil if internal has no such type or constant.
func (s *source) find(pkg, name string) (*ast.GenDecl, ast.Spec) {
	if s.packages[pkg] == nil {
		for _, path := range must(filepath.Glob(filepath.Join("..", pkg, "*.go")))(s.t) {
			if strings.HasSuffix(path, "_test.go") {
				continue
			}
			for _, declared := range must(parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution))(s.t).Decls {
				if general, is := declared.(*ast.GenDecl); is {
					s.packages[pkg] = append(s.packages[pkg], general)
				}
			}
		}
	}
	for _, general := range s.packages[pkg] {
		for _, spec := range general.Specs {
			if t, is := spec.(*ast.TypeSpec); is && t.Name.Name == name {
				return general, spec
			} else if v, is := spec.(*ast.ValueSpec); is && v.Names[0].Name == name {
				return general, spec
			}
		}
	}
	return nil, nil
}

func (s *source) addConstants(pkg, member string) {
	declaration, _ := s.find(pkg, member)
	if declaration == nil {
		s.t.Fatalf("%s has no constant %s", pkg, member)
	}
	var expression string
	for i, spec := range declaration.Specs {
		constant := spec.(*ast.ValueSpec)
		if len(constant.Values) > 0 {
			expression = types.ExprString(constant.Values[0])
		}
		value := must(types.Eval(token.NewFileSet(), nil, token.NoPos, strings.ReplaceAll(expression, "iota", strconv.Itoa(i))))(s.t).Value
		s.names = append(s.names, fmt.Sprintf("%s.%s = %v", pkg, constant.Names[0], value))
	}
}

// addJSON lists the path to each value within a type, and its type there.
func (s *source) addJSON(path, pkg string, of ast.Expr) {
	var name string
	switch of := of.(type) {
	case *ast.StructType:
		s.addFields(path, pkg, of)
		return
	case *ast.StarExpr:
		s.addJSON(path, pkg, of.X)
		return
	case *ast.ArrayType:
		s.addJSON(path+"[]", pkg, of.Elt)
		return
	case *ast.MapType:
		s.addJSON(path+"{}", pkg, of.Value)
		return
	case *ast.SelectorExpr:
		pkg, name = types.ExprString(of.X), of.Sel.Name
	case *ast.Ident:
		name = of.Name
	}
	if _, spec := s.find(pkg, name); spec != nil {
		s.addJSON(path, pkg, spec.(*ast.TypeSpec).Type)
	} else {
		s.names = append(s.names, path+" "+types.ExprString(of))
	}
}

func (s *source) addFields(path, pkg string, of *ast.StructType) {
	for _, field := range of.Fields.List {
		var key string
		if field.Tag != nil {
			key, _, _ = strings.Cut(reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("json"), ",")
		}
		switch {
		case key == "-":
		case key != "":
			s.addJSON(path+"."+key, pkg, field.Type)
		case len(field.Names) == 0:
			s.addJSON(path, pkg, field.Type)
		case field.Names[0].IsExported():
			s.t.Errorf("%s has the field %s, which is stored under its name in Go: give it a json tag", path, field.Names[0])
		}
	}
}
