package cli

import (
	"strings"
	"testing"

	"github.com/quorlog/quorlog/broker"
)

// A member is one who runs commands against a secured cluster.
type member struct {
	user
	flags []string
}

func (u user) as(name, password string) member {
	return member{u, []string{"--user", name, "--password-file", writeFile(u.t, password)}}
}

func (m member) run(command string, more ...string) outcome { return m.pipe("", command, more...) }

func (m member) pipe(stdin, command string, more ...string) outcome {
	return m.user.pipe(stdin, command, append(more, m.flags...)...)
}

func newAdministrator(t *testing.T) member {
	cluster, err := broker.Start(broker.ClusterConfig{Security: broker.SecuritySASL, Admin: broker.Admin{Password: "first"}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { cluster.Close() })
	return user{t, cluster, cluster.Addrs()[0]}.as("admin", "first")
}

func TestUserIsCreatedAllowedAndDeleted(t *testing.T) {
	t.Parallel()
	admin := newAdministrator(t)
	admin.pipe("\ufeffpass word\r\n", "user create shop").prints("created user shop\n")
	admin.run("user create billing --json", "--new-password-file", writeFile(t, "secret\n")).prints(`{"user":"billing"}` + "\n")
	admin.pipe("other", "user create shop").fails("already exists")
	admin.pipe("other", "user password shoop").fails("no password to change")
	admin.run("user create empty").fails("it is empty")
	admin.run("user create *").fails("cannot be used")
	shop, billing := admin.as("shop", "pass word"), admin.as("billing", "secret")
	shop.pipe("one\n", "produce orders").fails("AUTHORIZATION_FAILED")
	shop.run("acl allow shop --everything").fails("do not allow User:shop the operation ALTER on this cluster")

	admin.run("acl allow shop --produce orders").prints(`USER  PERMISSION  OPERATION  TYPE   NAME    HOST
shop  allow       write      topic  orders  *
shop  allow       create     topic  orders  *
`)
	admin.run("acl allow User:billing --consume ord* --group billing --host 127.0.0.0/8,::1").succeeds()
	shop.pipe("one\n", "produce orders").succeeds()
	for _, command := range []string{"consume orders", "consume hidden", "consume orders --group g", "topic describe hidden", "topic delete orders", "group describe g", "node list"} {
		shop.run(command).fails("_AUTHORIZATION_FAILED): an administrator can see 'quorlog acl list USER'")
	}
	billing.run("consume orders --group billing").prints("one\n")
	billing.run("consume orders --group other").fails("GROUP_AUTHORIZATION_FAILED")
	admin.run("acl deny * --consume orders").succeeds()
	billing.run("consume orders").fails("TOPIC_AUTHORIZATION_FAILED")
	admin.run("acl remove * --consume orders").fails("none was removed")
	admin.run("acl remove * --topic orders --denials").succeeds()
	billing.run("consume orders").prints("one\n")

	admin.pipe("changed", "user password billing").succeeds()
	billing.run("topic list --sasl-mechanism scram-sha-512").fails("did not accept")
	admin.as("billing", "changed").run("topic list --sasl-mechanism scram-sha-512").succeeds()
	admin.as("billing", "changed \n").run("topic list").fails("ends with a space")
	admin.run("user delete admin").fails("as another user")
	admin.run("user delete billing").prints("deleted user billing and 4 ACLs\n")
	admin.run("user delete shop --keep-acls").prints("deleted user shop and 0 ACLs\n")
	admin.run("user list --json").prints(`[{"user":"admin","mechanisms":["SCRAM-SHA-256","SCRAM-SHA-512"]}]` + "\n")
}

func TestBackupNeedsEveryTopicAndACLsAreCarriedByThemselves(t *testing.T) {
	t.Parallel()
	admin, next, file := newAdministrator(t), newAdministrator(t), t.TempDir()+"/backup"
	admin.pipe("one\n", "produce orders").succeeds()
	admin.run("consume orders --group billing").succeeds()
	admin.pipe("secret", "user create keeper").succeeds()
	keeper := admin.as("keeper", "secret")
	admin.run("acl allow keeper --cluster --group * --operation describe,describe-configs").succeeds()
	keeper.run("backup create", file).fails("every topic")
	admin.run("acl allow keeper --topic * --operation read,describe-configs").succeeds()
	keeper.run("backup create", file).succeeds()
	next.run("backup restore", file).succeeds()
	next.run("consume orders").prints("one\n")
	next.run("acl list --json").prints("[]\n")

	admin.run("acl deny * --transactional-id t-*").succeeds()
	saved := admin.run("acl list --json").succeeds().stdout
	next.pipe(strings.ReplaceAll(saved, `"deny"`, `"denny"`), "acl load -").fails("denny")
	next.run("acl load", writeFile(t, "\ufeff"+saved)).prints("loaded 7 ACLs\n")
	next.run("acl list --json").prints(saved)
	next.pipe(saved, "acl load - --json").prints(saved)
	next.run("acl list nobody --json").prints(`[{"user":"*","host":"*","name":"t-","prefixed":true,"deny":true,"type":"transactional-id","operation":"write"}]` + "\n")
}

func TestQuotasAreSetAndRemoved(t *testing.T) {
	u := newUser(t, 1)
	u.run("quota set --for-user * --produce-rate 1MiB --fetch-rate 5MiB/s").succeeds()
	u.run("quota set --for-user shop --client-id app --produce-rate 500kB").succeeds()
	u.run("quota set --for-user * --fetch-rate none --json").prints(
		`[{"user":"*","client_id":null,"produce_rate":1048576,"fetch_rate":null},{"user":"shop","client_id":"app","produce_rate":500000,"fetch_rate":null}]` + "\n")
	for command, want := range map[string]string{
		"quota set --produce-rate 1MiB":             "whom to limit",
		"quota set --for-user a":                    "--produce-rate",
		"quota set --for-user a --fetch-rate 0":     "above 0",
		"acl allow a":                               "say what to allow",
		"acl allow a --topic t":                     "needs --operation",
		"acl allow a --produce t --operation read":  "--operation needs",
		"acl allow a --group g --operation write":   "no operation for --group",
		"acl deny a --produce t,u":                  "repeat the flag",
		"acl deny a --produce t --host example.com": "IP address",
		"acl remove a":                              "--all",
	} {
		u.run(command).fails(want)
	}
}

func TestAUserWhoMayNotSeeATopicsConfigsStillSeesItsPartitions(t *testing.T) {
	t.Parallel()
	admin := newAdministrator(t)
	admin.pipe("one\n", "produce orders").succeeds()
	admin.pipe("secret", "user create billing").succeeds()
	admin.run("acl allow billing --consume orders").succeeds()
	billing := admin.as("billing", "secret")
	billing.run("topic describe orders").prints(`PARTITION  LEADER  EPOCH  REPLICAS  IN-SYNC  START  END
0          1       1      1         1        0      1
`).notes("describe-configs")
	if printed := billing.run("topic describe orders --json").succeeds().stdout; !strings.Contains(printed, `"configs":null`) {
		t.Errorf("printed %s", printed)
	}
	billing.run("topic describe orders --all-configs").fails("TOPIC_AUTHORIZATION_FAILED")
}

func TestRemoveUndoesAnAllowForSeveralHosts(t *testing.T) {
	u := newUser(t, 1)
	kept := u.run("acl allow a --consume t --host 10.0.0.3").succeeds().stdout
	added := u.run("acl allow a --consume t --host 10.0.0.1,10.0.0.2").succeeds().stdout
	u.run("acl remove a --consume t --host 10.0.0.1,10.0.0.2").prints(added)
	u.run("acl remove a --consume t --host=").fails("--host is empty")
	u.run("acl list").prints(kept)
}

func TestAVariableForAnotherCommandBearsOnNoACLOrQuota(t *testing.T) {
	admin := newAdministrator(t)
	t.Setenv("QUORLOG_GROUP", "billing")
	t.Setenv("QUORLOG_CLIENT_ID", "app")
	t.Setenv("QUORLOG_JSON", "true")
	const only = `[{"user":"a","host":"*","name":"t","prefixed":false,"deny":false,"type":"topic","operation":"read"}]` + "\n"
	admin.run("acl allow a --consume t").prints(only)
	admin.run("acl list").prints(only)
	admin.run("quota set --for-user a --fetch-rate 1kB").prints(`[{"user":"a","client_id":null,"produce_rate":null,"fetch_rate":1000}]` + "\n")
}
