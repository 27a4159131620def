package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

func newACLLoad(o *clientOptions) *cobra.Command {
	return &cobra.Command{
		Use:     "load FILE",
		Short:   "Add the ACLs that 'quorlog acl list --json' has saved",
		Example: "  quorlog acl load acls.json",
		Args:    expect(cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			acls, err := readACLs(cmd.InOrStdin(), args[0])
			if errors.As(err, new(*os.PathError)) {
				return err
			} else if err != nil {
				return fmt.Errorf("%s does not hold what 'quorlog acl list --json' prints: %w", args[0], err)
			}
			if err := o.addACLs(cmd.Context(), acls); err != nil {
				return err
			}
			return o.print(cmd, acls, "loaded %s", counted(len(acls), "ACL"))
		},
	}
}

// readACLs refuses an unknown field, which might be a misspelt "deny".
func readACLs(input io.Reader, path string) (acls []aclSummary, _ error) {
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		input = file
	}
	decoder := json.NewDecoder(transform.NewReader(input, unicode.BOMOverride(transform.Nop)))
	decoder.DisallowUnknownFields()
	for {
		var some []aclSummary
		if err := decoder.Decode(&some); errors.Is(err, io.EOF) && acls != nil {
			return acls, nil
		} else if err != nil {
			return nil, err
		}
		acls = append(append([]aclSummary{}, acls...), some...)
	}
}
