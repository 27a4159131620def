package cli

import (
	"github.com/spf13/pflag"

	"github.com/quorlog/quorlog/broker"
)

// adminOptions are the flags with which serve and dev appoint the first administrator.
type adminOptions struct{ name, passwordFile, reset string }

func (o *adminOptions) register(f *pflag.FlagSet) {
	f.StringVar(&o.name, "admin", "", "the first administrator's `NAME` (default: "+broker.DefaultAdmin+")")
	f.StringVar(&o.passwordFile, "admin-password-file", "", "the administrator's first password is in `FILE` (default: the variable QUORLOG_ADMIN_PASSWORD)")
	f.StringVar(&o.reset, "admin-reset", "", "appoint the administrator again, once for each `LABEL`")
}

func (o *adminOptions) load() (broker.Admin, error) {
	password, err := readPassword("--admin-password-file", o.passwordFile, "QUORLOG_ADMIN_PASSWORD")
	return broker.Admin{Name: o.name, Password: password, Reset: o.reset}, err
}
