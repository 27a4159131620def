package broker

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/quorlog/quorlog/internal/access"
)

// DefaultAdmin is the administrator's name if none is given.
const DefaultAdmin = "admin"

// appointmentWait outlasts an election.
const appointmentWait = 3 * time.Second

// An Admin is the user to whom no ACL applies. The first node with a listener that
// authenticates appoints it, once in the cluster's life. So starting a node again
// never undoes a later change of its password, nor its deletion.
type Admin struct {
	// Name is DefaultAdmin if it is empty. A client certificate for that name is the administrator too.
	Name string
	// Password, if set, is given to an administrator that has never had one.
	Password string
	// Reset is a label, such as today's date. For each that is new to the cluster,
	// Name is appointed again, with Password. That lets an operator back in.
	Reset string
}

// String leaves out the password.
func (a Admin) String() string { return a.name() }

// GoString leaves out the password.
func (a Admin) GoString() string { return fmt.Sprintf("broker.Admin{Name: %q}", a.Name) }

func (a Admin) name() string { return cmp.Or(a.Name, DefaultAdmin) }

func (a Admin) check() error {
	if err := access.CheckUser(a.name()); err != nil {
		return fmt.Errorf("the administrator cannot be called %.100q: %s", a.name(), err.Description)
	}
	if a.Reset != "" && access.CheckUser(a.Reset) != nil {
		return fmt.Errorf("%.100q cannot label a reset of the administrator: use a word, or today's date", a.Reset)
	}
	return nil
}

// awaitAppointment lets a reset take hold before the first client comes. But it needs the
// controller, and a cluster that has an administrator must not stay shut for want of that.
func (b *Broker) awaitAppointment(background *sync.WaitGroup, config Config, listeners []Listener) {
	var impatient <-chan time.Time
	if b.service.Guard().Administrator().Appointed {
		impatient = time.After(appointmentWait)
	}
	ended := make(chan struct{})
	background.Go(func() {
		defer close(ended)
		b.appoint(config.Admin, listeners, config.Logger)
	})
	select {
	case <-ended:
	case <-impatient:
		config.Logger.Warn("the administrator stays as it was until the controller can be reached: check that a majority of the nodes is up")
	}
}

func (b *Broker) appoint(admin Admin, listeners []Listener, logger *slog.Logger) {
	wasDue, err := b.service.Appoint(admin.name(), admin.Password, admin.Reset)
	switch present := b.service.Guard().Administrator(); {
	case err != nil && b.service.Host().Err() != nil: // The node has stopped.
	case err != nil:
		logger.Error("the administrator cannot be appointed", "cause", err)
	case present.Name != admin.name():
		logger.Info("the administrator was appointed before, so this node's is ignored: a reset would appoint it", "administrator", present.Name, "ignored", admin.name())
	case !present.HadPassword && !slices.ContainsFunc(listeners, func(l Listener) bool { return l.Security.TakesCertificates() }):
		logger.Warn("the administrator has no password, and this node takes no certificates: start a node with a password for it", "administrator", present.Name)
	case wasDue:
		logger.Info("the administrator is appointed", "administrator", present.Name, "has_password", present.HadPassword)
	}
}
