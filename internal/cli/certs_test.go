package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestCertsMakesAddsAndRenews(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "new", "certs")
	certs := func(flags string) outcome {
		return invoke(t.Context(), t, nil, append([]string{"certs", "--json", "--certs", dir}, strings.Fields(flags)...)...)
	}
	contents := map[string]string{}
	changes := func(flags, want string) {
		t.Helper()
		var got []string
		var reports []certificateReport
		if err := json.Unmarshal([]byte(certs(flags).succeeds().stdout), &reports); err != nil {
			t.Fatal(err)
		}
		for _, r := range reports {
			text, _ := os.ReadFile(r.File)
			if changed := string(text) != contents[r.File]; changed != (r.Action != "kept") {
				t.Errorf("%q: %s is %s, and changed is %t", flags, r.File, r.Action, changed)
			} else if contents[r.File] = string(text); changed {
				got = append(got, fmt.Sprint(r.Action, " ", filepath.Base(r.File), r.Hosts))
			}
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%q: got %q, want %q", flags, got, want)
		}
	}
	for flags, want := range map[string]string{
		"--renew": "no certificates to renew", "--client ../x": "cannot name a client", "--node 0": "from 1 to", "--days 0": "--days",
		"--node 1=a,2=b": "repeat the flag", "--node 1=0.0.0.0": "no client can dial", "--node 1=a/b": "neither a host's name",
		"--node 1=node-2.quorlog.internal": "tell nodes apart", "--peers a:1": "is not ID=HOST:PORT",
	} {
		certs(flags).fails(want)
	}
	if _, err := os.Stat(dir); err == nil {
		t.Error("a mistake made the directory")
	}

	changes("--peers 1=A.test:1,2=127.0.0.1:2", "made ca.crt[], made node-1.pem[a.test], made node-2.pem[], made client-admin.pem[]")
	changes("--peers 1=a.test:1,2=127.0.0.1:2", "")
	changes("--node 1=192.0.2.1,[2001:db8::1]:9 --client bob", "renewed node-1.pem[a.test 192.0.2.1 2001:db8::1], made client-bob.pem[]")
	changes("--renew --client bob", "renewed client-bob.pem[]")
	changes("--renew", "renewed client-admin.pem[], renewed client-bob.pem[], renewed node-1.pem[a.test 192.0.2.1 2001:db8::1], renewed node-2.pem[]")
	for _, name := range []string{".", "ca.key", "node-1.pem", "client-bob.pem"} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s is not private: %v, %v", name, info.Mode(), err)
		}
	}

	os.Remove(filepath.Join(dir, "ca.key"))
	certs("").fails("has ca.crt but not ca.key")
	os.Remove(filepath.Join(dir, "ca.crt"))
	certs("").fails("not the authority that signed it")
}
