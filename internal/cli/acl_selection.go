package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/access"
)

// A selection is the flags that name resources and operations.
type selection struct {
	produce, consume, topics, groups, transactions, operations []string
	cluster, everything                                        bool
}

func (s *selection) register(f *pflag.FlagSet) {
	f.StringArrayVar(&s.produce, "produce", nil, "write to `TOPIC`, and create it")
	f.StringArrayVar(&s.consume, "consume", nil, "read `TOPIC`")
	f.StringArrayVar(&s.groups, "group", nil, "consume in `GROUP`, or do --operation to it")
	f.StringArrayVar(&s.transactions, "transactional-id", nil, "use the transactional `ID`, or do --operation to it")
	f.StringArrayVar(&s.topics, "topic", nil, "do --operation to `TOPIC`")
	f.BoolVar(&s.cluster, "cluster", false, "do --operation to the cluster")
	f.StringSliceVar(&s.operations, "operation", nil, "Kafka's operations, as `NAME,...`: all, read, write, create, delete, alter, describe, describe-configs, alter-configs")
	f.BoolVar(&s.everything, "everything", false, "do anything to anything, as the administrator can")
}

// parts returns ACLs with only their resource and operation. If loose, a resource
// without --operation has ACLOperationAny.
func (s *selection) parts(loose bool) (parts []access.ACL, err error) {
	add := func(kind kmsg.ACLResourceType, names []string, operations ...kmsg.ACLOperation) {
		for _, name := range names {
			part := access.ACL{Type: kind, Name: name}
			if name != access.Wildcard {
				part.Name, part.Prefixed = strings.CutSuffix(name, "*")
			}
			if kind == kmsg.ACLResourceTypeTopic && name != access.Wildcard && strings.ContainsAny(part.Name, "*, ") {
				err = fmt.Errorf("no topic can match %q: repeat the flag for each topic, and put a * only at the end", name)
			}
			for _, part.Operation = range operations {
				parts = append(parts, part)
			}
		}
	}
	add(kmsg.ACLResourceTypeTopic, s.produce, kmsg.ACLOperationWrite, kmsg.ACLOperationCreate)
	add(kmsg.ACLResourceTypeTopic, s.consume, kmsg.ACLOperationRead)
	var cluster []string
	if s.cluster {
		cluster = []string{access.ClusterName}
	}
	named := false
	for _, resource := range []struct {
		flag  string
		kind  kmsg.ACLResourceType
		names []string
		every string
		usual kmsg.ACLOperation
	}{
		{"--topic", kmsg.ACLResourceTypeTopic, s.topics, access.Wildcard, 0},
		{"--group", kmsg.ACLResourceTypeGroup, s.groups, access.Wildcard, kmsg.ACLOperationRead},
		{"--cluster", kmsg.ACLResourceTypeCluster, cluster, access.ClusterName, 0},
		{"--transactional-id", kmsg.ACLResourceTypeTransactionalId, s.transactions, access.Wildcard, kmsg.ACLOperationWrite},
	} {
		if s.everything {
			add(resource.kind, []string{resource.every}, kmsg.ACLOperationAll)
		}
		if len(resource.names) == 0 {
			continue
		}
		operations, refusal := s.operationsOn(resource.flag, resource.kind)
		switch named = true; {
		case refusal != nil:
			return nil, refusal
		case len(operations) > 0:
			add(resource.kind, resource.names, operations...)
		case loose:
			add(resource.kind, resource.names, kmsg.ACLOperationAny)
		case resource.usual != 0:
			add(resource.kind, resource.names, resource.usual)
		default:
			return nil, fmt.Errorf("%s needs --operation: or use --produce or --consume", resource.flag)
		}
	}
	if len(s.operations) > 0 && !named {
		return nil, errors.New("--operation needs --topic, --group, --transactional-id or --cluster")
	}
	return parts, err
}

func (s *selection) operationsOn(flag string, kind kmsg.ACLResourceType) (operations []kmsg.ACLOperation, _ error) {
	defined, names := access.OperationsOn(kind)|1<<kmsg.ACLOperationAll, []string{}
	for operation := range kmsg.ACLOperationCreateTokens {
		if defined.Has(operation) {
			names = append(names, word(operation))
		}
	}
	for _, name := range s.operations {
		operation, err := kmsg.ParseACLOperation(name)
		if err != nil || !defined.Has(operation) {
			return nil, fmt.Errorf("%q is no operation for %s: use %s", name, flag, strings.Join(names, ", "))
		}
		operations = append(operations, operation)
	}
	return operations, nil
}

// word turns one of Kafka's names, such as DESCRIBE_CONFIGS, into the form that flags take.
func word(name fmt.Stringer) string {
	return strings.ToLower(strings.ReplaceAll(name.String(), "_", "-"))
}
